//go:build integration

package clients

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/brokertest"
	"github.com/weir/weir/internal/broker"
)

// franzLeftOut need no broker, and point a client at an address that is not the
// test's own. Look for new ones whenever franz-go is upgraded.
var franzLeftOut = []string{
	// At 127.0.0.1:1.
	"TestAuditFailedRecordSentinels",
	"TestAuditFlushNotStarvedByPromiseChain",
	"TestAuditFlushWokenByBlockedProduceCancel",
	"TestAuditFullPromiseRingBoundAndConvergence",
	"TestAuditPurgeVsProduceUnknownTopicNoOrphan",
	"TestAuditTxnRecheckRewindUnmarksAddedToTxn",
	"TestCreateReqSkipsPendingSeqResetWithInflight",
	"TestMerge.*",
	"TestOptValuesCoversEveryOption",
	"TestOptValuesTxnIDAndShare",
	"TestRackAwarePartitioning",
	"TestRenumber",
	"TestUndoStagedBatches.*",
	// At a port that they have closed, and that another test may have taken since.
	"TestAuditShareLeaveWaitsForInflightMigration",
	"TestAuditShareMetadataMigrationWaitsForLeave",
	"TestAuditShareMoveCollapseMarksCursorUnusable",
}

// franzSkipped skip themselves.
var franzSkipped = []string{
	// Weir does not advertise KIP-848's group protocol.
	"Test848RegexBrokerResolves",
	"TestGroupETL/range/848",
	"TestGroupETL/sticky/848",
	"TestGroupETL/sticky/848/static",
	"TestGroupSimple/848",
	"TestTxnEtl/range/848",
	"TestTxnEtl/sticky/848",
	"TestTxnEtl/sticky/848/static",
	// Nor share groups.
	"TestConsumeRegexShareSkipsInternal",
	"TestShareGroup",
	"TestShareGroupAckOnClose",
	"TestShareGroupETL",
	"TestShareGroupOffsetsAdmin",
	// It has no OAUTHBEARER.
	"TestOAuthAuth",
	// It advertises Produce from version 0, without which kcat does not compress.
	"TestIssueProduceBrokerTooOldFailsRecords",
}

// It runs alone, since some of franz-go's tests allow only a few seconds for a step.
func TestFranzGosOwnTests(t *testing.T) {
	tests := filepath.Join(t.TempDir(), "kgo.test")
	run(t, exec.Command("go", "test", "-c", "-vet=off", "-o", tests, "github.com/twmb/franz-go/pkg/kgo"))
	cmd := exec.Command(tests, "-test.v", "-test.parallel=16", "-test.timeout=220s", "-test.skip=^("+strings.Join(franzLeftOut, "|")+")$")
	cmd.Env = []string{
		"KGO_SEEDS=" + brokertest.Start(t).Addr,
		"KGO_TEST_RF=1",
		"KGO_TEST_SCRAM_SEEDS=" + startNode(t, broker.Config{Users: map[string]string{"ada": "hunter2"}}),
		"KGO_TEST_SCRAM=ada:hunter2",
		"KGO_LOG_LEVEL=none",
	}
	ended := map[string][]string{}
	for _, match := range regexp.MustCompile(`--- (PASS|SKIP): (\S+)`).FindAllStringSubmatch(strings.Join(run(t, cmd), "\n"), -1) {
		ended[match[1]] = append(ended[match[1]], match[2])
	}
	same(t, ended["SKIP"], franzSkipped)
	t.Logf("%d tests and subtests passed", len(ended["PASS"]))
}
