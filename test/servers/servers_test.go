package servers

import (
	"os/exec"
	"strings"
	"testing"
)

func TestAMissingToolNamesTheScript(t *testing.T) {
	t.Setenv("WEIR_TOOLS", t.TempDir())
	_, err := StartKafka(KafkaConfig{Dir: t.TempDir()})
	errs := []error{err}
	for _, cmd := range []*exec.Cmd{Java("Main"), Python(), Node(), Kcat()} {
		errs = append(errs, cmd.Run())
	}
	for i, err := range errs {
		if err == nil || !strings.Contains(err.Error(), "run test/servers/install") {
			t.Errorf("tool %d: %v", i, err)
		}
	}
}
