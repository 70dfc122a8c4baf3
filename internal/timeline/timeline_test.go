package timeline

import (
	"fmt"
	"testing"
	"time"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func TestTimelineFoldsRepeatsAndIsBounded(t *testing.T) {
	var timeline Entries
	for i := range MaxEntries + 10 {
		timeline = timeline.Add(Entry{Kind: KindOffer, Text: fmt.Sprint(i)})
	}
	last := timeline[MaxEntries-1]
	folded := timeline.Add(last).Add(last)
	if len(folded) != MaxEntries || folded[0].Text != "10" || folded[MaxEntries-1].Repeats != 2 || timeline[MaxEntries-1].Repeats != 0 {
		t.Errorf("got %d entries from %+v to %+v", len(folded), folded[0], folded[len(folded)-1])
	}
}
