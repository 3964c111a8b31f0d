// Package sources gets a policy from where its limits are kept, and again when they change.
package sources

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/rlsd/rlsd/internal/descriptors"
	"github.com/rlsd/rlsd/internal/heap"
	"github.com/rlsd/rlsd/internal/limitfile"
)

// Files is the limit files at one path, with the list files that they name. It is not safe for
// concurrent use.
type Files struct {
	// Path is a file, or a directory of *.yaml and *.yml files. Dot files are skipped.
	Path string
	// Manifests also accepts Kubernetes manifests, for the limit files in their ConfigMaps.
	Manifests bool
	// EveryFile reads all files under the directory, at any depth and of any extension.
	// DotFiles then reads those too, except the ".." entries of a mounted ConfigMap.
	EveryFile, DotFiles bool
	limitfile.Settings
	Scale limitfile.Scale

	// last is what the last load read.
	last *snapshot
}

// Load reads the policy. Its error has a line for each mistake, with the file and line number.
func (f *Files) Load() (*descriptors.Policy, error) {
	var result *limitfile.Result
	heap.Frugally(func() { result = f.Read() })
	return result.Policy, result.Err()
}

// Read is like Load, but returns each error, the warnings and the tests as well.
func (f *Files) Read() *limitfile.Result {
	f.last = &snapshot{}
	names, err := f.names()
	if err != nil {
		return unreadable(f.Path, err)
	}
	f.last.names = names
	read := f.last.reader(f.Scale.YAMLBytes())
	var files []limitfile.File
	for _, name := range names {
		content, err := read(name)
		if err != nil {
			return unreadable(name, err)
		}
		files = append(files, limitfile.File{Name: name, Content: content})
	}
	result := limitfile.Read(files, limitfile.Options{
		ReadList:  f.last.reader(f.Scale.ListBytes()),
		Manifests: f.Manifests,
		Settings:  f.Settings,
		Scale:     f.Scale,
	})
	if result.Policy != nil && len(result.Policy.Domains()) == 0 {
		return unreadable(f.Path, errors.New("no limits found; want a file with a domain, or a directory of them named *.yaml or *.yml"))
	}
	return result
}

func unreadable(path string, err error) *limitfile.Result {
	if pathError, ok := errors.AsType[*os.PathError](err); ok {
		err = pathError.Err
	}
	problem := descriptors.Problem{Position: descriptors.Position{File: path}, Message: err.Error()}
	return &limitfile.Result{Errors: []descriptors.Problem{problem}}
}

// names lists the limit files in order.
func (f *Files) names() ([]string, error) {
	info, err := os.Stat(f.Path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return []string{f.Path}, nil
	}
	if f.EveryFile {
		return f.everyName(f.Path)
	}
	entries, err := os.ReadDir(f.Path)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		extension := strings.ToLower(filepath.Ext(entry.Name()))
		isYAML := extension == ".yaml" || extension == ".yml"
		if isYAML && !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, filepath.Join(f.Path, entry.Name()))
		}
	}
	return names, nil
}

// everyName lists the files under dir in order. It follows links to files, and none to directories.
func (f *Files) everyName(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	hidden := "."
	if f.DotFiles {
		hidden = ".."
	}
	var names []string
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if strings.HasPrefix(entry.Name(), hidden) {
			continue
		}
		if entry.IsDir() {
			below, err := f.everyName(path)
			if err != nil {
				return nil, err
			}
			names = append(names, below...)
		} else if info, err := os.Stat(path); err != nil || info.Mode().IsRegular() { // reading reports err
			names = append(names, path)
		}
	}
	return names, nil
}
