package spec

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/internal/config"
)

func manual(t *testing.T) string {
	pages, _ := filepath.Glob("../../docs/*.md")
	var all []byte
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, text...)
	}
	return string(all)
}

func TestEveryKeyIsInTheManual(t *testing.T) {
	text := manual(t)
	var walk func(reflect.Type)
	walk = func(of reflect.Type) {
		switch of.Kind() {
		case reflect.Pointer, reflect.Slice:
			walk(of.Elem())
		case reflect.Struct:
			for _, f := range config.Keys(of) {
				key := f.Tag.Get("yaml")
				if f.Tag.Get("doc") == "" || !regexp.MustCompile("[`{ ]"+key+"[`:]").MatchString(text) {
					t.Errorf("%s of %v is not documented", key, of)
				}
				walk(f.Type)
			}
		}
	}
	walk(reflect.TypeFor[File]())
}

func TestEveryPipelineInTheManualPassesCheck(t *testing.T) {
	checked := 0
	for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(manual(t), -1) {
		if !strings.Contains("\n"+block[1], "\nsource") {
			continue
		}
		if checked++; plan(block[1]) != nil {
			t.Errorf("%v, in\n%s", plan(block[1]), block[1])
		}
	}
	if checked == 0 {
		t.Error("the manual shows no pipeline")
	}
}
