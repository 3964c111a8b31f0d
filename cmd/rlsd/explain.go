package main

import (
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/descriptors"
	"github.com/rlsd/rlsd/internal/explain"
	"github.com/rlsd/rlsd/internal/limitfile"
)

type explainCommand struct {
	Limits    string               `required:"" placeholder:"PATH" help:"A limit file, a directory of them or a ConfigMap manifest."`
	At        string               `placeholder:"TIME" help:"The time for schedules, such as '2030-11-29 09:00' (UTC). Default: now."`
	Tolerance algorithms.Tolerance `placeholder:"PERCENT" help:"The server's --tolerance."`
	JSON      bool                 `help:"Print JSON."`

	Reader   limitsReader `embed:""`
	Question question     `embed:""`
}

func (c *explainCommand) Run() error {
	entries, err := c.Question.entries()
	if err != nil {
		return err
	}
	env := descriptors.Env{Now: time.Now()}
	if c.At != "" {
		at, ok := limitfile.ParseMoment(c.At, time.UTC)
		if !ok {
			return fmt.Errorf("--at is %q, want %s", c.At, limitfile.MomentForms)
		}
		env.Now = at
	}
	files := c.Reader.files(c.Limits)
	files.Tolerance = c.Tolerance
	policy, err := files.Load()
	if err != nil {
		return err
	}
	check := descriptors.Check{Domain: c.Question.Domain, Attributes: entries, Descriptors: []descriptors.Descriptor{{Entries: entries}}}
	explanation, err := explain.Check(policy, check, env)
	if err != nil {
		return err
	}
	if c.JSON {
		return json.NewEncoder(os.Stdout).Encode(explanation)
	}
	fmt.Print(explanation)
	return nil
}
