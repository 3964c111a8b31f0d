package explain

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/rlsd/rlsd/internal/descriptors"
)

// String returns the explanation as a table for a terminal.
func (e *Explanation) String() string {
	var b strings.Builder
	table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	writeSection(table, "descriptors:", e.Tree)
	writeSection(table, "limits:", e.Limits)
	_ = table.Flush() // a Builder does not fail

	if e.Cost != 1 {
		fmt.Fprintf(&b, "The request costs %d.\n", e.Cost)
	}
	if len(e.Unused) > 0 {
		fmt.Fprintf(&b, "No rule mentions %s.\n", strings.Join(e.Unused, ", "))
	}
	if !slices.ContainsFunc(slices.Concat(e.Tree, e.Limits), func(f Finding) bool { return f.Applies }) {
		b.WriteString("Nothing limits this request.\n")
	} else {
		fmt.Fprintln(&b, e.Route)
	}
	return b.String()
}

func writeSection(table io.Writer, title string, findings []Finding) {
	if len(findings) > 0 {
		fmt.Fprintln(table, title)
	}
	for _, f := range findings {
		position := descriptors.Position{File: f.File, Line: f.Line}
		if f.Applies {
			fmt.Fprintf(table, "  applies\t%s\t%s\t%s\n", f.Name, position, f.detail())
		} else {
			fmt.Fprintf(table, "  no\t%s\t%s\t%s\n", f.Name, position, f.Reason)
		}
		if f.Omitted > 0 {
			fmt.Fprintf(table, "  no\t%s\t\t%d more alternatives\n", f.Name, f.Omitted)
		}
	}
}

// detail says what a rule that applies does.
func (f *Finding) detail() string {
	detail := f.Effect
	if len(f.Counter) > 0 {
		detail += ", counted for " + strings.Join(f.Counter, " ")
	}
	if len(f.Adapted) > 0 {
		detail += "; " + strings.Join(f.Adapted, "; ")
	}
	return detail
}
