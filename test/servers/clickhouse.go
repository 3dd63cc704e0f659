package servers

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// ClickHouseServer is a running ClickHouse. Besides the default user it has
// "writer", with the password "s3cret".
type ClickHouseServer struct {
	URL string

	own *process // nil for a server that somebody else runs
}

//go:embed clickhouse.py
var clickHouseFront string

// StartClickHouse starts the current engine behind a thin HTTP front, with its data
// in dir. If WEIR_CLICKHOUSE has the URL of a server, that is used instead.
func StartClickHouse(dir string) (*ClickHouseServer, error) {
	if url := os.Getenv("WEIR_CLICKHOUSE"); url != "" {
		return &ClickHouseServer{URL: url}, nil
	}
	return startClickHouse(dir, func(port string) *exec.Cmd {
		python, _ := installed("python/bin/python")
		return command("python/lib/*/site-packages/chdb", python, "-c", clickHouseFront, port, filepath.Join(dir, "data"))
	})
}

const oldClickHouseConfig = `<yandex>
<logger><level>warning</level><console>1</console></logger>
<listen_host>127.0.0.1</listen_host>
<path>./data/</path>
<mark_cache_size>67108864</mark_cache_size>
<timezone>UTC</timezone>
<profiles><default/></profiles>
<quotas><default/></quotas>
<users>
<default><password/><networks><ip>127.0.0.1</ip></networks><profile>default</profile><quota>default</quota></default>
<writer><password>s3cret</password><networks><ip>127.0.0.1</ip></networks><profile>default</profile><quota>default</quota></writer>
</users>
</yandex>`

// StartOldClickHouse starts ClickHouse 18.16, whose HTTP interface is the real one.
func StartOldClickHouse(dir string) (*ClickHouseServer, error) {
	if err := os.WriteFile(filepath.Join(dir, "config.xml"), []byte(oldClickHouseConfig), 0o600); err != nil {
		return nil, err
	}
	return startClickHouse(dir, func(port string) *exec.Cmd {
		server, _ := installed("clickhouse-18.16/usr/sbin/clickhouse-server")
		cmd := command("clickhouse-18.16/installed", server, "--config-file=config.xml", "--", "--http_port="+port)
		cmd.Dir = dir
		return cmd
	})
}

func startClickHouse(dir string, command func(port string) *exec.Cmd) (*ClickHouseServer, error) {
	addrs, err := freeAddrs(1)
	if err != nil {
		return nil, err
	}
	_, port, _ := net.SplitHostPort(addrs[0])
	s := &ClickHouseServer{URL: "http://" + addrs[0]}
	s.own = &process{
		name: "ClickHouse", log: filepath.Join(dir, "output"),
		command: func() *exec.Cmd { return command(port) },
		ready: func(ctx context.Context) error {
			_, err := s.Query(ctx, "SELECT 1")
			return err
		},
	}
	return s, s.own.start()
}

// Query runs a statement and returns its result, without the last line end.
func (s *ClickHouseServer) Query(ctx context.Context, sql string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.URL, strings.NewReader(sql))
	if err != nil {
		return "", err
	}
	request.Close = true // a kept connection would outlast a restart
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	body, err := io.ReadAll(response.Body)
	if err = errors.Join(err, response.Body.Close()); err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", sql, body)
	}
	return strings.TrimSuffix(string(body), "\n"), err
}

// Stop kills the server, unless somebody else runs it.
func (s *ClickHouseServer) Stop() {
	if s.own != nil {
		s.own.Stop()
	}
}

// Restart kills the server and starts it on the same data and port, unless
// somebody else runs it.
func (s *ClickHouseServer) Restart() error {
	if s.own == nil {
		return nil
	}
	return s.own.Restart()
}
