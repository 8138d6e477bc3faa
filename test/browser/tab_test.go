//go:build system && linux

package browser

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/log"
	cdpnetwork "github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/autoetcd/autoetcd/test/harness"
)

// tab is a page in a browser, which accepts every question that it is asked.
type tab struct {
	t    *testing.T
	ctx  context.Context
	root string // The page may ask for nothing outside this URL.

	netError *atomic.Value // Why a request last failed, which a page cannot learn.
}

// openTab starts Chromium with a blank tab.
func openTab(t *testing.T, root string) tab {
	program, err := exec.LookPath("chromium")
	harness.Must(t, err)
	ctx, cancel := context.WithTimeout(context.Background(), 4*harness.Patience)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(program), chromedp.StartTimeout(harness.Patience), chromedp.WindowSize(1100, 1400),
		chromedp.DisableGPU, chromedp.IgnoreCertErrors, chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
	})...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := tab{t, ctx, root, new(atomic.Value)}
	harness.Must(t, chromedp.Listen(ctx, b.observe))
	return b
}

// observe fails the test on a script error, a breach of the page's policy or an outside request.
func (b tab) observe(event any) {
	switch event := event.(type) {
	case *page.EventJavascriptDialogOpening:
		// The listener must not wait. If this fails, so does the click that asked.
		go func() {
			_, _ = chromedp.Call(b.ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true})
		}()
	case *runtime.EventExceptionThrown:
		b.t.Errorf("the page threw %+v", event.ExceptionDetails.Exception)
	case *runtime.EventConsoleAPICalled:
		b.t.Errorf("the page wrote to the console: %+v", event)
	case *log.EventEntryAdded:
		if event.Entry.Level == "error" && event.Entry.Source != "network" {
			b.t.Errorf("the browser reported: %s", event.Entry.Text)
		}
	case *cdpnetwork.EventLoadingFailed:
		b.netError.Store(event.ErrorText)
	case *cdpnetwork.EventRequestWillBeSent:
		// The browser draws its own controls from data: addresses.
		if url := event.Request.URL; !strings.HasPrefix(url, b.root) && !strings.HasPrefix(url, "data:") {
			b.t.Errorf("the page asked for %s", url)
		}
	}
}

func (b tab) run(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	harness.Must(b.t, chromedp.Do(b.ctx, steps...))
}

func (b tab) await(condition string) {
	b.t.Helper()
	harness.Eventually(b.t, condition, func() error {
		text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](fmt.Sprintf(`(%s) ? "" : "the page reads: " + document.body.innerText`, condition)))
		if err == nil && text != "" {
			err = fmt.Errorf("%s\nthe last network error: %v", text, b.netError.Load())
		}
		return err
	})
}

func (b tab) sees(selector, text string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`(e => e?.checkVisibility() && e.innerText.includes(%q))(document.querySelector(%q))`, text, selector))
}

func (b tab) screenshot(file string) {
	b.t.Helper()
	png, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	harness.Must(b.t, err)
	harness.WriteFile(b.t, file, string(png))
}
