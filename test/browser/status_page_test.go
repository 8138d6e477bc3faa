//go:build system && linux

package browser

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/test/harness"
)

var statusScreenshots = flag.String("status-screenshots", "", "save pictures of the status page in this `directory`")

const scriptName = "<script>alert(1)</script>"

func TestStatusPageFollowsAnOutage(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3, "--backup", "file://"+t.TempDir())
	watched, second, third := c.Hosts[0], c.Hosts[1], c.Hosts[2]
	second.Name = scriptName
	for i, h := range c.Hosts {
		h.Flags = append(h.Flags, "--name", h.Name, "--zone", fmt.Sprint("rack-", i))
	}
	c.Start()
	c.AwaitHealthy()

	b := openStatusTab(t, watched.StatusURL()+"/")
	b.seesVerdict("Healthy", "Can lose 1 more member", "3 of 3")
	b.sees("#members", scriptName)
	b.await(`document.scripts.length === 1`)
	b.sees("#members", "leader")
	b.sees("#members", "rack-2")
	b.sees("#members", "of 2 GiB")
	b.sees("#backup", "to revision")
	b.fitsEveryScreen("healthy")

	third.Kill()
	b.seesVerdict("Degraded", "Cannot lose any member", "2 of 3")
	b.sees("#reason", third.Address()+" does not answer")
	b.sees("#next code", "autoetcd member remove "+third.Address()+" --member "+watched.Address()+" --insecure")
	b.fitsEveryScreen("degraded")

	third.Wipe().Start()
	b.sees("#decisions", "promote "+third.Address())
	b.seesVerdict("Healthy", "Can lose 1 more member", "3 of 3")
	b.fitsEveryScreen("healed")

	watched.Admin("pause").Expect(0)
	b.sees("h1", "Healthy, paused")
	b.runsCommandIn("#pause")
	b.await(`!document.querySelector("#pause")`)

	c.Kill(second, third)
	b.seesVerdict("No quorum", "No writes", "0 of 3")
	b.sees("#next code", "autoetcd recover")
	b.fitsEveryScreen("no-quorum")

	watched.Kill()
	b.sees("#stale", "This member does not answer")
	b.sees("h1", "Last seen: no quorum")
	b.await(`document.title.startsWith("No answer")`)
	b.fitsEveryScreen("stale")

	c.Start()
	b.seesVerdict("Healthy", "Can lose 1 more member", "3 of 3")
	b.await(`!document.querySelector("#stale")`)
}

// A real cluster passes through healing in a blink, and has no old or odd facts.
func TestStatusPageShowsEveryFact(t *testing.T) {
	t.Parallel()
	member := newStagedMember(t)
	b := openStatusTab(t, member.url)
	b.seesVerdict("Degraded", "Cannot lose any member", "2 of 2")
	for selector, texts := range map[string][]string{
		"#ring":         {"learner", "+ 5 spares waiting"},
		"#latest":       {"add 10.0.0.3:2380 as learner 5 s ago"},
		"#members":      {"is catching up", "1,204 entries", "revision 90,000", "v1.2.3", "1.8 GiB of 2 GiB", "300 MiB in use", "Show all 8"},
		"#decisions":    {"by 10.0.0.1:2380", "10 min ago", "failed: " + markup},
		"#warnings":     {markup + `\u202e`},
		"#backup":       {"3 min old", "to revision 89,000"},
		"#certificates": {"expires in 20 days, renews itself", "expired 3 h ago"},
		"#set-aside":    {"/var/lib/etcd/aside/1", markup, "64 MiB, 3 days ago"},
	} {
		for _, text := range texts {
			b.await(fmt.Sprintf(`document.querySelector(%q).textContent.includes(%q)`, selector, text))
		}
	}
	b.fitsEveryScreen("healing")

	b.worksByKeyboard()
	b.keepsFocusAndSelection(member)

	member.hangs.Store(true)
	b.run(chromedp.EmulateViewport(320, 500))
	b.await(`document.querySelector("main.stale") && document.querySelector("#stale").innerText.includes("Its answer is late")`)
	b.await(`(scrollTo(0, 2000), scrollY > 500 && document.querySelector("#stale").getBoundingClientRect().top >= 0)`)
	b.await(`[...document.querySelectorAll("#stale a")].map((a) => a.href).join() === "http://10.0.0.2:2381/"`)
	b.sees("#stale", "no answer in 5 seconds")
}

func TestStatusPageHasTheBackupInItsVerdict(t *testing.T) {
	t.Parallel()
	store := filepath.Join(t.TempDir(), "store")
	harness.Must(t, os.Mkdir(store, 0o700))
	c := harness.StartCluster(t, 3, "--backup", "file://"+store)
	c.Hosts[0].Put("backed", "up")
	c.AwaitBackup()
	harness.Must(t, os.Rename(store, store+".unmounted"))
	c.Hosts[0].Put("not", "backed up")
	c.AwaitBackupProblem()

	// A member that starts now has never seen the store.
	late := c.Others(c.Leader())[0].Stop().Start()
	c.AwaitHealthy()
	first, second, third := c.Leader().Status().Backup, late.Status().Backup, c.Leader().Status().Backup
	if second.Revision != first.Revision || second.AgeSeconds < first.AgeSeconds-1 || second.AgeSeconds > third.AgeSeconds+1 {
		t.Errorf("the leader says %+v, and %s says %+v", first, late, second)
	}
	b := openStatusTab(t, late.StatusURL()+"/")
	b.sees("#verdict.warn h1", "Healthy, backup failing")
	b.sees("#verdict #backup", fmt.Sprint("to revision ", first.Revision))
}

func TestStatusPageTellsSevenMembersApart(t *testing.T) {
	t.Parallel()
	member := newStagedMember(t)
	b := openStatusTab(t, member.url)
	for _, name := range []string{"etcd-%d-production-frankfurt-main", "etcd.zone-%d.example.internal", "%d-WWWWWWWWWWWWWWWW-%[1]d-x%[1]dWWWWWWWWWWWWWWW"} {
		s := healingStatus()
		s.Members, s.Next = s.Members[:7], "give a snapshot to `autoetcd restore`"
		for i := range s.Members {
			s.Members[i].Name, s.Members[i].Role = fmt.Sprintf(name, i), status.Voter
		}
		member.status.Store(s)
		b.sees("#members", s.Members[6].Name)
		b.await(`new Set([...document.querySelectorAll("#ring .name")].map((label) => label.textContent)).size === 7`)
		b.await(`[...document.querySelectorAll("#ring text")].every((text) => {
			const inner = text.getBoundingClientRect(), outer = document.querySelector("#ring").getBoundingClientRect();
			return inner.left >= outer.left && inner.right <= outer.right && inner.top >= outer.top && inner.bottom <= outer.bottom;
		})`)
	}
	// A command that lacks its argument is not offered for copying.
	b.await(`document.querySelector("#next code") && !document.querySelector("#next button")`)
}

// runsCommandIn pastes the command that the page offers into a shell.
func (b statusTab) runsCommandIn(selector string) {
	b.t.Helper()
	line, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](fmt.Sprintf(`document.querySelector(%q).dataset.copy`, selector+" button")))
	harness.Must(b.t, err)
	harness.Exec(b.t, "sh", "-c", `autoetcd() { "$0" "$@"; }; `+line, harness.Binary(b.t)).Expect(0)
}

func (b statusTab) worksByKeyboard() {
	b.run(chromedp.KeyEvent(kb.Tab), chromedp.KeyEvent(kb.Enter))
	b.await(`document.activeElement.ariaLabel === "Copied " + getSelection() && String(getSelection()) === "autoetcd status --watch --member 10.0.0.1:2380 --ca-dir '/my ca'"`)
	b.run(chromedp.KeyEvent(kb.Tab), chromedp.KeyEvent(" "))
	b.await(`document.querySelectorAll("#members tbody tr").length === 8`)
	b.run(chromedp.KeyEvent(kb.Tab), chromedp.KeyEvent(kb.Enter))
	b.await(`document.querySelectorAll("#decisions li").length === 8`)
	b.await(`getComputedStyle(document.activeElement).outlineStyle === "solid"`)
}

func (b statusTab) keepsFocusAndSelection(member *stagedMember) {
	for i, selected := range []struct{ selector, text string }{{"#decisions b", "10.0.0.3:2380"}, {"#reason dd", "10.0.0.3:2380"}} {
		b.run(chromedp.Evaluate[chromedp.Void](fmt.Sprintf(`{
			const node = document.querySelector(%q).firstChild, text = %q, start = node.data.indexOf(text);
			getSelection().setBaseAndExtent(node, start, node, start + text.length);
		}`, selected.selector, selected.text)))

		next := *member.status.Load()
		next.Reason = fmt.Sprintf("10.0.0.3:2380 has come %d%% of the way", 50+i)
		next.Warnings = nil
		next.Decisions = append(slices.Clone(next.Decisions), model.Decision{Time: next.Time.Add(time.Duration(i)), Action: "wait"})
		member.status.Store(&next)
		b.sees("#reason", next.Reason)
		b.await(fmt.Sprintf(`String(getSelection()) === %q && document.activeElement.matches("#decisions button")`, selected.text))
	}
}

// statusTab is the status page in a browser.
type statusTab struct{ tab }

func openStatusTab(t *testing.T, url string) statusTab {
	b := statusTab{openTab(t, url)}
	b.run(chromedp.Navigate(url))
	return b
}

func (b statusTab) seesVerdict(state, margin, ready string) {
	b.t.Helper()
	b.sees("h1", state)
	b.sees("#margin", margin)
	b.await(fmt.Sprintf(`document.title.startsWith(%q) && document.querySelector("#ring").ariaLabel.startsWith(%q)`, state, ready))
}

// fitsEveryScreen checks that the page takes on each colour scheme, and never scrolls sideways.
func (b statusTab) fitsEveryScreen(state string) {
	b.t.Helper()
	for _, screen := range []struct {
		name, scheme string
		width        int64
	}{{"phone", "light", 320}, {"dark", "dark", 900}, {"light", "light", 1100}} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}},
		})
		harness.Must(b.t, err)
		b.run(chromedp.EmulateViewport(screen.width, 700))
		b.await(fmt.Sprintf(`innerWidth === %d && document.documentElement.scrollWidth <= document.documentElement.clientWidth`, screen.width))
		b.await(fmt.Sprintf(`(({color, backgroundColor}) => parseInt(color.slice(4)) > parseInt(backgroundColor.slice(4)))(getComputedStyle(document.body)) === %t`, screen.scheme == "dark"))
		if *statusScreenshots != "" {
			b.screenshot(filepath.Join(*statusScreenshots, state+"-"+screen.name+".png"))
		}
	}
}

// stagedMember is the real status port, behind a path prefix, with a status that the test writes.
type stagedMember struct {
	status.Source
	url    string
	status atomic.Pointer[status.Status]
	hangs  atomic.Bool
}

func (m *stagedMember) Status(context.Context) status.Status { return *m.status.Load() }

func newStagedMember(t *testing.T) *stagedMember {
	const prefix = "/behind/a/proxy"
	m := &stagedMember{}
	m.status.Store(healingStatus())
	port := http.StripPrefix(prefix, status.NewServer(m, slog.New(slog.DiscardHandler)).Handler)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if m.hangs.Load() {
			<-r.Context().Done()
			return
		}
		port.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	m.url = server.URL + prefix + "/"
	return m
}

func healingStatus() *status.Status {
	const day = 24 * time.Hour
	now := time.Date(2020, time.March, 1, 3, 0, 0, 0, time.UTC) // Far from the browser's clock.
	s := &status.Status{
		Cluster: "default", Generation: 2, Name: "ip-10-0-0-1.eu-central-1.compute.internal", Address: "10.0.0.1:2380", Time: now,
		State: status.Degraded, Reason: "10.0.0.3:2380 is catching up", Next: "follow it with `autoetcd status --watch`",
		AdminFlags: []string{"--ca-dir", "/my ca"},
		Warnings:   []string{markup + "\u202e"},
		Backup:     &status.Backup{Revision: 89_000, AgeSeconds: 200},
		SetAside:   []status.SetAside{{Path: "/var/lib/etcd/aside/1", Reason: markup, Time: now.Add(-3 * day), Bytes: 64 << 20}},
		Certificates: []status.Certificate{
			{Name: "peer", Expires: now.Add(20 * day), Renews: true},
			{Name: "client CA", Expires: now.Add(-3 * time.Hour)},
		},
	}
	for i, role := range slices.Concat([]string{status.Leader, status.Voter, status.Learner}, slices.Repeat([]string{status.Spare}, 5)) {
		m := status.Member{
			Name: fmt.Sprintf("ip-10-0-0-%d.eu-central-1.compute.internal", i+1), Address: fmt.Sprintf("10.0.0.%d:2380", i+1),
			Role: role, Healthy: true, Version: "v1.2.3",
		}
		if role != status.Spare {
			m.ID, m.Lag, m.Revision = fmt.Sprint("8e9e05c52164694", i), new(uint64(0)), 90_000
			m.DBBytes, m.DBInUseBytes, m.QuotaBytes = 1800<<20>>i, 300<<20, 2<<30
		}
		if role == status.Learner {
			m.Healthy, m.Note, m.Lag = false, "is catching up", new(uint64(1204))
		}
		s.Members = append(s.Members, m)
	}
	s.Members[1].StatusURL, s.Members[2].StatusURL = "http://10.0.0.2:2381/", "javascript:alert(1)"
	for minutes := 16; minutes >= 10; minutes-- {
		s.Decisions = append(s.Decisions, model.Decision{Address: s.Address, Time: now.Add(-time.Duration(minutes) * time.Minute), Action: "defragment", Reason: "most of the file is free"})
	}
	s.Decisions[6].Error = markup
	s.Decisions = append(s.Decisions, model.Decision{Address: s.Address, Time: now.Add(-5 * time.Second), Action: "add 10.0.0.3:2380 as learner", Reason: "it is in the roster"})
	return s
}
