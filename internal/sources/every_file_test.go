package sources_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/rlsd/rlsd/internal/limitfile"
	"github.com/rlsd/rlsd/internal/sources"
)

func TestEveryFileReadsAnyNameAtAnyDepth(t *testing.T) {
	tree := fstest.MapFS{"b": {}, "a/deep.conf": {}, ".hidden": {}, "..2027/b": {}}
	for name, file := range tree {
		file.Data = []byte("domain: d\ndescriptors:\n  - {key: " + filepath.Base(name) + ", rate_limit: {unlimited: true}}\n")
	}
	dir := t.TempDir()
	current := filepath.Join(t.TempDir(), "current")
	for _, err := range []error{os.CopyFS(dir, tree), os.Symlink("a", filepath.Join(dir, "link")), os.Symlink(dir, current)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	load := func(files sources.Files) string {
		files.Path = current
		files.EveryFile = true
		policy, err := files.Load()
		if err != nil {
			return err.Error()
		}
		var names []string
		for _, rule := range policy.Rules() {
			names = append(names, rule.Name)
		}
		return strings.Join(names, " ")
	}

	if got := load(sources.Files{Settings: limitfile.Settings{MergeDomains: true}}); got != "deep.conf b" {
		t.Errorf("got %s", got)
	}
	if got := load(sources.Files{Settings: limitfile.Settings{MergeDomains: true}, DotFiles: true}); got != ".hidden deep.conf b" {
		t.Errorf("with dot files: got %s", got)
	}
	if got := load(sources.Files{}); !strings.Contains(got, `b:1: domain "d" is already defined`) {
		t.Errorf("without merging: got %s", got)
	}
	if err := os.WriteFile(filepath.Join(dir, "c"), tree["b"].Data, 0o600); err != nil {
		t.Fatal(err)
	}
	if got := load(sources.Files{Settings: limitfile.Settings{MergeDomains: true}}); !strings.Contains(got, `c:3: descriptor "b" is already defined at`) {
		t.Errorf("with a descriptor in two files: got %s", got)
	}
}
