package kafka

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/test/rig"
)

func TestTLSAndSASL(t *testing.T) {
	c := &cluster{T: t, name: "secret"}
	issuer := httptest.NewTLSServer(nil) // only for its certificate, which is for 127.0.0.1
	issuer.Close()
	key, err := x509.MarshalPKCS8PrivateKey(issuer.TLS.Certificates[0].PrivateKey)
	c.must(err)
	dir := t.TempDir()
	write := func(name string, content []byte) { c.must(os.WriteFile(filepath.Join(dir, name), content, 0o600)) }
	write("cert.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw}))
	write("key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	write("users", []byte("etl:hunter2\n"))
	c.addr = rig.Start(t, dir, "serve", "--listen", ":0", "--http", "off", "--tls-cert", "cert.pem", "--tls-key", "key.pem", "--users", "users").Says(`127\.0\.0\.1:\d+`)
	run := func(code int, pipeline string) string {
		write("p.yaml", []byte(c.own(pipeline)))
		// The files are found from the pipeline's folder.
		said := rig.Run(t, t.TempDir(), code, "run", filepath.Join(dir, "p.yaml"), "--until-end")
		if strings.Contains(said, "hunter") {
			t.Errorf("the password is in: %s", said)
		}
		return said
	}
	const trust, source = "tls: {ca_file: cert.pem, cert_file: cert.pem, key_file: key.pem}", "source: {kafka: {BROKERS, topics: '@', "
	run(0, "source: {generate: {kind: orders, count: 3}}\nsink: {kafka: {BROKERS, topic: '@', "+trust+", sasl: {user: etl, password: hunter2}}}")
	c.has(run(0, source+trust+", sasl: {user: etl, password: hunter2, mechanism: scram-sha-512}}}"), "read 3")
	c.has(run(1, source+trust+", sasl: {user: etl, password: hunter3}}}"), `refused user "etl"`)
	c.has(run(1, source+"tls: true, sasl: {user: etl, password: hunter2}}}"), "unknown authority")
	// Without TLS, all that a client sees is a broker that hangs up. A command ends, and a pipeline waits.
	c.has(rig.Run(t, dir, 1, "produce", "out", "--brokers", c.addr), "TLS")
	write("p.yaml", []byte(c.own("source: {generate: {kind: orders, count: 3}}\nsink: {kafka: {BROKERS, topic: '@'}}")))
	rig.Start(t, dir, "run", "p.yaml").Says("is TLS missing")
}
