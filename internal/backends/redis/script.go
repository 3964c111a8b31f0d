package redis

import (
	"embed"
	"io/fs"
	"strings"
	"sync"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends/redis/routing"
)

//go:embed lua/*.lua
var lua embed.FS

// variant is the set of algorithms and features that a script call needs. Redis runs a script's definitions
// anew on every call, so each variant leaves out the others.
type variant uint16

const (
	increments variant = 1 << iota // lua/increment.lua, which stands alone
	fixed
	sliding
	slidingLog
	bucket
	starts // lua/start.lua, for counters that start from others
	deliveries
	full // lua/full.lua, for a Redis that may be out of memory

	variantCount
	anyAlgorithm = fixed | sliding | slidingLog | bucket
)

// variantFor returns the variant that has only a.
func variantFor(a algorithms.Algorithm) variant {
	switch a {
	case algorithms.FixedWindow:
		return fixed
	case algorithms.SlidingWindow:
		return sliding
	case algorithms.SlidingLog:
		return slidingLog
	case algorithms.TokenBucket, algorithms.LeakyBucket:
		return bucket
	}
	return anyAlgorithm // the script then reports that it does not know a
}

// luaFiles are the parts of the scripts, in the order in which they are joined.
var luaFiles = []struct {
	name     string
	neededBy variant
}{
	{name: "clock", neededBy: increments | anyAlgorithm},
	{name: "increment", neededBy: increments},
	{name: "prelude", neededBy: anyAlgorithm},
	{name: "muldiv", neededBy: sliding | bucket},
	{name: "fixed", neededBy: fixed},
	{name: "sliding", neededBy: sliding},
	{name: "log", neededBy: slidingLog},
	{name: "bucket", neededBy: bucket},
	{name: "start", neededBy: starts},
	{name: "counter", neededBy: anyAlgorithm},
	{name: "backfill", neededBy: deliveries},
	{name: "full", neededBy: full},
	{name: "delivery", neededBy: deliveries},
	{name: "apply", neededBy: anyAlgorithm},
}

// scripts gives the script of each variant, which is made when it is first needed.
var scripts = func() (all [variantCount]func() *routing.Script) {
	for v := range variantCount {
		all[v] = sync.OnceValue(func() *routing.Script { return routing.NewScript(v.source()) })
	}
	return all
}()

// source joins the Lua files that v needs.
func (v variant) source() string {
	var source strings.Builder
	for _, file := range luaFiles {
		if v&file.neededBy == 0 {
			continue
		}
		text, err := fs.ReadFile(lua, "lua/"+file.name+".lua")
		if err != nil {
			panic(err) // luaFiles names only embedded files
		}
		source.Write(text)
	}
	return source.String()
}
