package redis

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"maps"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/rlsd/rlsd/internal/board"
	"github.com/rlsd/rlsd/internal/keys"
)

// The board is one hash, so that it is never half on one node and half on another. These fields
// of it are the store's own, and lua/board.lua describes them.
const (
	versionField = ""
	logPrefix    = "log/"
)

// wholeBoardTimeout is the least time that is allowed for reading the whole board, which can be
// tens of megabytes.
const wholeBoardTimeout = 10 * time.Second

var (
	//go:embed lua/board.lua
	boardLua string
	//go:embed lua/board_read.lua
	boardReadLua string
	//go:embed lua/board_write.lua
	boardWriteLua string

	boardRead  = goredis.NewScript(boardLua + boardReadLua)
	boardWrite = goredis.NewScript(boardLua + boardWriteLua)
	// boardTime is a script so that it has a key, by which a proxy can route it.
	boardTime = goredis.NewScript("local time = redis.call('TIME') return time[1] * 1000000 + time[2]")
)

// boardTag is a key with the tag of the board's hash.
var boardTag keys.Key

func (s *Store) boardKey() string { return namedKey(s.options.Prefix, boardTag, "board") }

// ReadBoard implements [board.Store].
func (s *Store) ReadBoard(ctx context.Context, known string) (update board.Update, err error) {
	err = s.router.Do(slotOf(boardTag), func(client *goredis.Client) error {
		update, err = readBoard(ctx, client, s.boardKey(), known)
		return err
	})
	return update, err
}

func readBoard(ctx context.Context, client *goredis.Client, key, known string) (board.Update, error) {
	version, err := client.HGet(ctx, key, versionField).Result()
	switch {
	case errors.Is(err, goredis.Nil): // nothing has been written yet
		return board.Update{Whole: true}, nil
	case err != nil || version == known:
		return board.Update{Version: known}, err
	case known == "":
		return readWholeBoard(ctx, client, key)
	}

	reply, err := boardRead.Run(ctx, client, []string{key}, known).StringSlice()
	if err != nil {
		return board.Update{}, err
	}
	if len(reply) == 0 {
		return readWholeBoard(ctx, client, key)
	}
	update := board.Update{Version: reply[0], Fields: map[string]string{}}
	for i := 1; i+1 < len(reply); i += 2 {
		update.Fields[reply[i]] = reply[i+1]
	}
	return update, nil
}

func readWholeBoard(ctx context.Context, client *goredis.Client, key string) (board.Update, error) {
	patient := client.WithTimeout(max(client.Options().ReadTimeout, wholeBoardTimeout))
	fields, err := patient.HGetAll(ctx, key).Result()
	version := fields[versionField]
	maps.DeleteFunc(fields, func(name, _ string) bool { return name == versionField || strings.HasPrefix(name, logPrefix) })
	return board.Update{Version: version, Fields: fields, Whole: true}, err
}

// Time implements [board.Store]. It asks the node that has the board.
func (s *Store) Time(ctx context.Context) (time.Time, error) {
	var micros int64
	err := s.router.Do(slotOf(boardTag), func(client *goredis.Client) (err error) {
		micros, err = boardTime.Run(ctx, client, []string{s.boardKey()}).Int64()
		return err
	})
	return time.UnixMicro(micros), err
}

// WriteBoard implements [board.Store]. It works on a Redis that is out of memory too.
func (s *Store) WriteBoard(ctx context.Context, known string, changes map[string]string) (version string, written bool, err error) {
	args := []any{known, rand.Text()} // a count alone could repeat after a failover
	for name, value := range changes {
		args = append(args, name, value)
	}
	err = s.router.Do(slotOf(boardTag), func(client *goredis.Client) error {
		version, err = boardWrite.Run(ctx, client, []string{s.boardKey()}, args...).Text()
		return err
	})
	return version, version != "", err
}
