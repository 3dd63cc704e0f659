package servers

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// The keys of an [S3Server]. S3ReadOnlyKey has the same secret, and may not write.
const (
	S3AccessKey   = "weir"
	S3ReadOnlyKey = "reader"
	S3SecretKey   = "not-a-real-secret"
)

const s3Identities = `{"identities": [
	{"name": "%[1]s", "credentials": [{"accessKey": "%[1]s", "secretKey": "%[3]s"}], "actions": ["Admin", "Read", "Write", "List"]},
	{"name": "%[2]s", "credentials": [{"accessKey": "%[2]s", "secretKey": "%[3]s"}], "actions": ["Read", "List"]}
]}`

// S3Server is a running SeaweedFS.
type S3Server struct {
	Addr   string
	Client *minio.Client

	process
	ports []string
}

// StartS3 starts SeaweedFS on loopback, with its data in an empty folder.
func StartS3(dir string) (*S3Server, error) {
	parts := []string{"s3", "master", "volume", "filer"}
	addrs, err := freeAddrs(2 * len(parts))
	if err != nil {
		return nil, err
	}
	identities := filepath.Join(dir, "s3.json")
	if err := os.WriteFile(identities, fmt.Appendf(nil, s3Identities, S3AccessKey, S3ReadOnlyKey, S3SecretKey), 0o600); err != nil {
		return nil, err
	}
	args := []string{
		"-logtostderr", "server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none",
		"-master.volumeSizeLimitMB=1024", "-volume.max=1000", "-volume.minFreeSpace=1MiB", "-filer.localSocket=" + filepath.Join(dir, "filer.sock"),
		"-s3", "-s3.ip.bind=127.0.0.1", "-s3.config=" + identities, "-s3.port.iceberg=0", "-s3.localSocket=" + filepath.Join(dir, "s3.sock"),
	}
	s := &S3Server{Addr: addrs[0]}
	for i, addr := range addrs {
		_, port, _ := net.SplitHostPort(addr)
		s.ports = append(s.ports, port)
		args = append(args, fmt.Sprintf("-%s.%s=%s", parts[i/2], []string{"port", "port.grpc"}[i%2], port))
	}
	s.Client, err = minio.New(s.Addr, &minio.Options{Creds: credentials.NewStaticV4(S3AccessKey, S3SecretKey, ""), Region: "us-east-1"})
	if err != nil {
		return nil, err
	}
	s.process = process{name: "SeaweedFS", log: filepath.Join(dir, "output.log"), ready: s.writable, command: func() *exec.Cmd {
		const program = "seaweedfs/bin/weed"
		weed, _ := installed(program)
		cmd := command(program, weed, args...)
		cmd.Dir = dir
		return cmd
	}}
	return s, s.start()
}

// Stop kills the server, and removes the sockets that it always makes in /tmp.
func (s *S3Server) Stop() {
	s.process.Stop()
	for _, port := range s.ports {
		sockets, _ := filepath.Glob("/tmp/seaweedfs-*-" + port + ".sock")
		for _, socket := range sockets {
			_ = os.Remove(socket)
		}
	}
}

// writable returns nil once all the server's parts have found each other.
func (s *S3Server) writable(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_ = s.Client.MakeBucket(ctx, "ready", minio.MakeBucketOptions{}) // after a restart it exists
	probe := make([]byte, 64<<10)
	_, err := s.Client.PutObject(ctx, "ready", "probe", bytes.NewReader(probe), int64(len(probe)), minio.PutObjectOptions{})
	return err
}
