package limitfile

import (
	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/descriptors"
)

// Accounting is how the tree charges a request that states no cost.
type Accounting string

const (
	// Fair charges nothing for a refused request.
	Fair Accounting = "fair"
	// Reference counts refused requests too, as envoyproxy/ratelimit does.
	Reference Accounting = "reference"
)

// Settings are those of a server that change what a limit file means.
// Loading turns them into fields of the rules, so nothing later needs to know them.
type Settings struct {
	Accounting Accounting
	// Tolerance is that of the rules that state none and can have one.
	Tolerance algorithms.Tolerance
	// QuotaMode puts every rule of the tree in quota mode.
	QuotaMode bool
	// MergeDomains joins the lists of documents that have the same domain.
	MergeDomains bool
}

// applyTo completes a rule of the tree.
func (s Settings) applyTo(r *descriptors.Rule) {
	r.Quota = r.Quota || s.QuotaMode
	// A record neither earns a ban nor waits for a turn, so such rules always take.
	needsTakes := r.Limit.Ban > 0 || r.Limit.Algorithm.Queues()
	switch {
	case s.Accounting == Reference && !needsTakes:
		r.TakeOp = algorithms.Record
	case r.Shadow: // it shows how far over its limit the admitted requests go
		r.TakeOp = algorithms.Track
	default:
		r.TakeOp = algorithms.Take
	}
}
