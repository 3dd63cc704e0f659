package servers

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/jackc/pgx/v5"
)

// PostgresServer is a running Postgres. Its Stop and Restart are crashes.
type PostgresServer struct {
	// URL logs in as the superuser, with a password, to the database postgres.
	URL string
	// Bin is the folder of its programs, psql among them.
	Bin string
	process
	dir string
}

// StartPostgres starts Postgres on a free loopback port. Remove ends it.
func StartPostgres() (_ *PostgresServer, err error) {
	bin, err := installed("postgres")
	if err == nil {
		bin, err = filepath.EvalSymlinks(bin) // the server's user may not get into the tools' folder
	}
	addrs, addrErr := freeAddrs(1)
	if err = errors.Join(err, addrErr); err != nil {
		return nil, err
	}
	s := &PostgresServer{Bin: bin, URL: "postgres://postgres:hunter2@" + addrs[0] + "/postgres?sslmode=disable"}
	if s.dir, err = os.MkdirTemp("", "postgres"); err != nil {
		return nil, err
	}
	run := func(program string, args ...string) *exec.Cmd {
		cmd := command("postgres", filepath.Join(bin, program), args...)
		if cmd.Dir = s.dir; os.Getuid() == 0 { // which Postgres refuses
			cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		}
		return cmd
	}
	if os.Getuid() == 0 {
		err = os.Chown(s.dir, nobody, nobody)
	}
	if err = errors.Join(err, os.WriteFile(filepath.Join(s.dir, "password"), []byte("hunter2"), 0o644)); err != nil {
		return nil, err
	}
	initdb := run("initdb", "--no-sync", "--username=postgres", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "data")
	if said, err := initdb.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("initdb: %w\n%s", err, said)
	}
	host, port, _ := net.SplitHostPort(addrs[0])
	s.process = process{name: "Postgres", log: filepath.Join(s.dir, "output"), quit: syscall.SIGQUIT, ready: s.serves, command: func() *exec.Cmd {
		return run("postgres", "-D", "data", "-h", host, "-p", port, "-k", "", "-c", "fsync=off", "-c", "TimeZone=Asia/Tokyo")
	}}
	return s, s.start()
}

const nobody = 65534

func (s *PostgresServer) serves(ctx context.Context) error {
	conn, err := pgx.Connect(ctx, s.URL)
	if err != nil {
		return err
	}
	return conn.Close(ctx)
}

// Remove stops the server and deletes its data.
func (s *PostgresServer) Remove() {
	s.Stop()
	_ = os.RemoveAll(s.dir) // it is a temporary one
}
