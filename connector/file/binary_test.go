package file

import (
	"testing"
	"testing/synctest"

	"github.com/weir/weir/format/lines"
)

func boxes(t *testing.T, config SourceConfig) *project[string] {
	return projectOf[string](t, t.TempDir(), config, boxed{byName{lines.Text()}})
}

func TestBinaryFileResumesAtEveryBlock(t *testing.T) {
	p := boxes(t, SourceConfig{Path: "."})
	p.write("1.box", "<a\nb\nc\n>")
	p.write("2.txt", "d\n")
	all := []string{"a", "b", "c", "d"}
	p.wantRun(all...)
	if at := p.metas[2].Position(); at != "1.box:3" {
		t.Errorf("the third record is at %s", at)
	}
	for _, c := range p.history {
		p.saved = c.saved
		p.wantRun(all[c.count:]...)
	}
	p.wantWarnings()
}

func TestBinaryFileThatIsRenamedReplacedOrCutShort(t *testing.T) {
	p := boxes(t, SourceConfig{Path: "*.box"})
	p.write("1.box", "<a\nb\n>")
	p.wantRun("a", "b")
	p.rename("1.box", "2.box")
	p.wantRun()
	p.write("2.box", "<a\nB\nc\n>")
	p.wantRun("a", "B", "c")
	p.wantWarnings("2.box" + replacedWarning)
	p.write("3.box", "<d\ne")
	wantError(t, p.run(), "3.box: the box has no end")
}

func TestFollowWaitsForABinaryFileThatIsBeingWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := boxes(t, SourceConfig{Path: ".", Follow: true})
		p.write("1.box", "")
		p.write("2.box", "<x\n>")
		p.start()
		defer p.stop()
		p.wantSoon("x")
		p.append("1.box", "<a\nb")
		p.wantSoon("a")
		p.wantWarnings("1.box: this is no box; taking the file for one that is still being written")
		p.stop()
		p.start()
		p.wantSoon()
		p.wantWarnings("1.box: the box has no end")
		p.append("1.box", "\n>")
		p.wantSoon("b")
		p.wantWithin(3 * grace)
		p.wantWarnings()
	})
}

func TestLatestSkipsTheBlocksThatWereWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := boxes(t, SourceConfig{Path: ".", Follow: true, Start: "latest"})
		p.write("1.box", "<a\n>")
		p.write("2.box", "<b\nc")
		p.start()
		defer p.stop()
		p.wantSoon()
		p.append("2.box", "\nd\n>")
		p.wantSoon("c", "d")
	})
}
