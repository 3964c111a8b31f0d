package algorithms

import "testing"

func TestToleranceIsWrittenAsAPercentage(t *testing.T) {
	for text, want := range map[string]string{
		"5%": "5%", "5 %": "5%", "0.29%": "0.29%", "100%": "100%", "0": "0%", "0%": "0%",
		"5": "", "0.05": "", "-1%": "", "101%": "", "0.001%": "", "NaN%": "", "%": "", "": "",
	} {
		var got Tolerance
		err := got.UnmarshalText([]byte(text))
		if (err != nil) != (want == "") || (err == nil && got.String() != want) {
			t.Errorf("%q: got %v and %v, want %q", text, got, err, want)
		}
	}
}

func TestToleranceIsOfTheCapacityAndRoundsDown(t *testing.T) {
	for want, limit := range map[int64]Limit{
		0:             {Count: 19},
		5:             {Count: 119},
		2:             {Algorithm: TokenBucket, Count: 1000, Burst: 40},
		MaxCount / 20: {Count: MaxCount},
	} {
		if got := Tolerance(5 * percent).Of(&limit); got != want {
			t.Errorf("%+v: got %d, want %d", limit, got, want)
		}
	}
}
