package admin

import (
	"context"
	"os"
	"time"

	"github.com/rlsd/rlsd/internal/adjustments"
	"github.com/rlsd/rlsd/internal/backends"
	"github.com/rlsd/rlsd/internal/decision"
	"github.com/rlsd/rlsd/internal/descriptors"
	"github.com/rlsd/rlsd/internal/explain"
	"github.com/rlsd/rlsd/internal/signals"
	"github.com/rlsd/rlsd/internal/telemetry"
)

// These bound what the page is sent of a long list.
const (
	shownRules       = 200
	shownAdjustments = 20
)

// Status is what the page asks for every second.
type Status struct {
	Replica string    `json:"replica"`
	Started time.Time `json:"started"`
	Now     time.Time `json:"now"`
	Shadow  bool      `json:"shadow"`
	// PolicyHash is empty until limits are loaded.
	PolicyHash string             `json:"policy_hash"`
	Loads      telemetry.Loads    `json:"loads"`
	Store      StoreStatus        `json:"store"`
	Activity   telemetry.Activity `json:"activity"`
	Adaptive   signals.Overview   `json:"adaptive"`
	// Outage is set while this replica is deciding some requests without Redis.
	Outage *telemetry.Outage `json:"outage,omitempty"`
	// Adjustments has the first few of AdjustmentCount bans and overrides.
	Adjustments     Adjustments `json:"adjustments"`
	AdjustmentCount int         `json:"adjustment_count"`
}

// StoreStatus is the health of the store, as this replica sees it.
type StoreStatus struct {
	// Nodes is empty without Redis.
	Nodes          []NodeStatus `json:"nodes"`
	MemoryCounters int          `json:"memory_counters"`
	LostRecords    int64        `json:"lost_records"`
}

// NodeStatus is the health of a Redis node.
type NodeStatus struct {
	Addr  string `json:"addr"`
	Error string `json:"error,omitempty"`
	// EvictionPolicy is set if the node may evict counters, and EvictionError if it does not tell.
	EvictionPolicy string `json:"eviction_policy,omitempty"`
	EvictionError  string `json:"eviction_error,omitempty"`
}

// Policy is the limits in force.
type Policy struct {
	Hash    string   `json:"hash"`
	Domains []string `json:"domains"`
	// Rules and Warnings have the first few of RuleCount and WarningCount.
	Rules        []Rule                `json:"rules"`
	RuleCount    int                   `json:"rule_count"`
	Warnings     []descriptors.Problem `json:"warnings"`
	WarningCount int                   `json:"warning_count"`
}

// Rule is a rule of the policy, in words.
type Rule struct {
	Domain string   `json:"domain"`
	Name   string   `json:"name"`
	When   []string `json:"when"`
	Per    []string `json:"per"`
	Effect string   `json:"effect"`
	descriptors.Position
}

func (a *API) status(context.Context, struct{}) (Status, error) {
	s := Status{
		Started:  a.started,
		Now:      time.Now(),
		Shadow:   a.Shadow,
		Loads:    a.Monitor.Loads(),
		Store:    storeStatus(a.Stats()),
		Outage:   a.Monitor.Outage(),
		Activity: a.Monitor.Activity(),
		Adaptive: a.Signals.Overview(),
	}
	s.Adjustments, s.AdjustmentCount = adjustments.First(a.Board, shownAdjustments)
	s.Adaptive.Schedules = first(s.Adaptive.Schedules, shownRules)
	s.Replica, _ = os.Hostname() // the page can do without
	if policy := a.Decider.Policy(); policy != nil {
		s.PolicyHash = policy.Hash()
	}
	return s, nil
}

func storeStatus(stats backends.Stats) StoreStatus {
	status := StoreStatus{Nodes: []NodeStatus{}, MemoryCounters: stats.MemoryCounters, LostRecords: stats.LostRecords}
	for _, n := range stats.Nodes {
		node := NodeStatus{Addr: n.Addr, EvictionPolicy: n.EvictionPolicy}
		if n.EvictionErr != nil {
			node.EvictionError = n.EvictionErr.Error()
		}
		if n.Err != nil {
			node.Error = n.Err.Error()
		}
		status.Nodes = append(status.Nodes, node)
	}
	return status
}

func (a *API) policy(context.Context, struct{}) (*Policy, error) {
	policy := a.Decider.Policy()
	if policy == nil {
		return nil, decision.ErrNoPolicy
	}
	p := &Policy{
		Hash:         policy.Hash(),
		Domains:      []string{},
		Rules:        []Rule{},
		RuleCount:    len(policy.Rules()),
		Warnings:     first(policy.Warnings(), shownRules),
		WarningCount: len(policy.Warnings()),
	}
	for _, d := range first(policy.Domains(), shownRules) {
		p.Domains = append(p.Domains, d.Name)
	}
	for _, r := range first(policy.Rules(), shownRules) {
		rule := Rule{
			Domain:   r.Domain,
			Name:     r.Name,
			When:     explain.Conditions(&r.Filter),
			Per:      []string{},
			Effect:   r.Effect(),
			Position: r.Position,
		}
		for _, per := range r.Per {
			rule.Per = append(rule.Per, per.Key)
		}
		p.Rules = append(p.Rules, rule)
	}
	return p, nil
}

// first returns at most n items, in a new slice that is never nil.
func first[T any](items []T, n int) []T { return append([]T{}, items[:min(len(items), n)]...) }
