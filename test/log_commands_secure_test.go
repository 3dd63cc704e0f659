package test

import (
	"bufio"
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/weir/weir/test/rig"
)

func TestLogCommandsOverTLSWithAPassword(t *testing.T) {
	issuer := httptest.NewTLSServer(nil) // only for its certificate, which is for 127.0.0.1
	issuer.Close()
	key, err := x509.MarshalPKCS8PrivateKey(issuer.TLS.Certificates[0].PrivateKey)
	must(t, err)
	dir := t.TempDir()
	for name, content := range map[string][]byte{
		"cert.pem": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw}),
		"key.pem":  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
		"users":    []byte("ada:hunter2\n"),
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	server := rig.Command(t, dir, "serve", "--listen", "127.0.0.1:0", "--http", "off", "--tls-cert", "cert.pem", "--tls-key", "key.pem", "--users", "users")
	stderr, err := server.StderrPipe()
	must(t, err)
	must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // the end of the test kills it
	ready, err := bufio.NewReader(stderr).ReadString('\n')
	must(t, err)

	s, trust := logShell{t, regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(ready), "secret"}, " --tls-ca "+filepath.Join(dir, "cert.pem")
	t.Setenv("WEIR_PASSWORD", "hunter2")
	s.exits(0, "produce @ --user ada"+trust, "a\n", "wrote 1")
	s.prints("consume @ --until-end --group @ --user ada --sasl SCRAM-SHA-512"+trust, "a\n")
	s.exits(1, "topic list --user ada --tls", "", "unknown authority")
	s.exits(1, "topic list --user ada", "", "TLS")
	s.exits(1, "topic list"+trust, "", "SASL")
	t.Setenv("WEIR_PASSWORD", "wrong")
	s.exits(1, "topic list --user ada"+trust, "", `refused user "ada"`)
}
