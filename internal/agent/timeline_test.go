package agent

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
)

func TestTimelineMergesHostsAndKeepsTheNewestOfEach(t *testing.T) {
	var line timeline
	start := time.Now()
	decision := func(address string, second int) model.Decision {
		return model.Decision{Address: address, Time: start.Add(time.Duration(second) * time.Second), Action: fmt.Sprint("step ", second)}
	}
	for second := range 100 {
		line.put(decision("busy", second+1))
	}
	failed := decision("quiet", 0)
	line.put(failed)
	failed.Error = "timed out"
	line.put(failed, decision("busy", 100))

	all := line.all()
	if len(all) != keptPerHost+1 || all[0].Error != "timed out" || !slices.IsSortedFunc(all, chronologically) {
		t.Errorf("the timeline is %+v", all)
	}
	if shared := line.latestOf("busy"); len(shared) != sharedDecisions || shared[sharedDecisions-1].Action != "step 100" {
		t.Errorf("the host shares %+v", shared)
	}
}
