//go:build integration

package clients

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/internal/broker"
	"github.com/weir/weir/test/servers"
)

func TestKcatAndJavaOverTLSWithSCRAM(t *testing.T) {
	t.Parallel()
	issuer := httptest.NewTLSServer(nil) // only for its certificate, which is for 127.0.0.1
	issuer.Close()
	trusted := filepath.Join(t.TempDir(), "cert.pem")
	must(t, os.WriteFile(trusted, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw}), 0o600))

	for _, mechanism := range []string{"SCRAM-SHA-256", "SCRAM-SHA-512"} {
		t.Run(mechanism, func(t *testing.T) {
			t.Parallel()
			addr := startNode(t, broker.Config{
				TLS: &tls.Config{Certificates: issuer.TLS.Certificates}, Users: map[string]string{"ada": "hunter2"},
			})
			kcat := func(password string, args ...string) *exec.Cmd {
				return servers.Kcat(append([]string{
					"-b", addr, "-X", "security.protocol=SASL_SSL", "-X", "ssl.ca.location=" + trusted,
					"-X", "sasl.mechanism=" + mechanism, "-X", "sasl.username=ada", "-X", "sasl.password=" + password,
				}, args...)...)
			}
			client := func(password string, args ...string) *exec.Cmd {
				return java(t, "Client", append(args, "bootstrap.servers="+addr, "group.id=java", "security.protocol=SASL_SSL",
					"ssl.truststore.type=PEM", "ssl.truststore.location="+trusted, "sasl.mechanism="+mechanism,
					fmt.Sprintf(`sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required username="ada" password=%q;`, password))...)
			}
			lines := numbered("secret", 200)
			run(t, kcat("hunter2", "-P", "-t", "events"), lines[:100]...)
			run(t, client("hunter2", "produce", "events"), lines[100:]...)
			same(t, run(t, kcat("hunter2", "-G", "kcat", "-X", "auto.offset.reset=earliest", "-e", "-q", "events")), lines)
			same(t, run(t, client("hunter2", "consume", "events", "200")), lines)

			for want, cmd := range map[string]*exec.Cmd{
				"SASL authentication error":   kcat("wrong", "-C", "-t", "events", "-e"),
				"SaslAuthenticationException": client("wrong", "consume", "events", "1"),
			} {
				if _, said, err := attempt(t, cmd); err == nil || !strings.Contains(said, want) {
					t.Errorf("with a wrong password: %v, want %s in\n%s", err, want, said)
				}
			}
		})
	}
}
