//go:build web

// Package web drives the web page in headless Chromium.
package web

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/binwake/binwake/tests/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const desktop, phone = 1200, 390

type browser struct {
	t   testing.TB
	ctx context.Context
	// page is the address of the overview.
	page string
}

// open shows a page, and fails the test if it throws or asks another address for anything.
// $BINWAKE_CHROMIUM names the browser, if it is not on the PATH.
func open(t testing.TB, address string) *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU, chromedp.WSURLReadTimeout(rig.Patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	if path := os.Getenv("BINWAKE_CHROMIUM"); path != "" {
		options = append(options, chromedp.ExecPath(path))
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 3*rig.Patience+timeForAllCases)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	var mu sync.Mutex
	var faults []string
	requests := 0
	ctx, cancel = chromedp.NewContext(ctx, chromedp.WithListener(func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch event := event.(type) {
		case *runtime.EventExceptionThrown:
			faults = append(faults, fmt.Sprintf("threw %+v", event.ExceptionDetails.Exception))
		case *network.EventRequestWillBeSent:
			requests++
			if hostOf(event.Request.URL) != hostOf(address) {
				faults = append(faults, "asked for "+event.Request.URL)
			}
		}
	}))
	t.Cleanup(func() {
		cancel()
		mu.Lock()
		defer mu.Unlock()
		if len(faults) > 0 || requests == 0 {
			t.Errorf("in %d requests, the page %.2000s", requests, strings.Join(faults, ", and "))
		}
	})
	rig.Must(t, chromedp.Do(ctx, chromedp.Func(inFront), chromedp.EmulateViewport(desktop, 800), chromedp.Navigate(address)))
	page, _, _ := strings.Cut(address, "#")
	return &browser{t, ctx, page}
}

// inFront has the page get the events of the focus, as one in a user's active window does.
func inFront(ctx context.Context, _ *chromedp.Target) error {
	_, err := chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	return err
}

// openAs shows a running pipeline's overview to the holder of a key.
func openAs(t testing.TB, p *rig.Pipeline, key string) *browser {
	b := open(t, p.PageURL()+"/")
	b.logIn(key)
	b.await("#verdict")
	return b
}

func hostOf(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return address
	}
	return parsed.Host
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	rig.Must(b.t, chromedp.Do(b.ctx, steps...))
}

// visit loads the page anew, with a query.
func (b *browser) visit(query string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.page + query))
}

func (b *browser) eval(script string, args ...any) string {
	b.t.Helper()
	script = "Promise.resolve(" + fmt.Sprintf(script, args...) + ").then(String)"
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](script, chromedp.EvalAwaitPromise))
	rig.Must(b.t, err)
	return result
}

// until waits for a script to give a text.
func (b *browser) until(want, script string, args ...any) {
	b.t.Helper()
	rig.Eventually(b.t, func() string {
		if got := b.eval(script, args...); got != want {
			return fmt.Sprintf("%s gives %.300q, want %q, in: %.3000s", fmt.Sprintf(script, args...), got, want, b.text("body"))
		}
		return ""
	})
}

// text is what an element shows, with single spaces. It is "undefined" if there is no such element.
func (b *browser) text(selector string) string {
	b.t.Helper()
	return strings.Join(strings.Fields(b.eval("document.querySelector(%q)?.innerText", selector)), " ")
}

// await waits until there is an element whose text holds each of the parts.
func (b *browser) await(selector string, parts ...string) {
	b.t.Helper()
	rig.Eventually(b.t, func() string {
		text := b.text(selector)
		if text == "undefined" {
			return fmt.Sprintf("there is no %s in: %.3000s", selector, b.text("body"))
		}
		for _, part := range parts {
			if !strings.Contains(text, part) {
				return fmt.Sprintf("%s lacks %q: %.3000s", selector, part, text)
			}
		}
		return ""
	})
}

// expect is await for what has to hold at once.
func (b *browser) expect(selector string, parts ...string) {
	b.t.Helper()
	rig.Contains(b.t, b.text(selector), parts...)
}

func (b *browser) awaitCount(selector string, count int) {
	b.t.Helper()
	b.until(fmt.Sprint(count), "document.querySelectorAll(%q).length", selector)
}

// focus goes to the first control in an element that shows a text and can be used.
func (b *browser) focus(within, text string) {
	b.t.Helper()
	b.until("true", `(control => (control?.focus(), control === document.activeElement))(
		[...document.querySelectorAll(%q + ' :is(a, button, label)')].find(
			node => node.innerText.trim().startsWith(%q) && node.ariaDisabled !== 'true'))`, within, text)
}

// press uses a button or a link by the keyboard, so every test also shows that the page needs no mouse.
func (b *browser) press(within, text string) {
	b.t.Helper()
	b.focus(within, text)
	b.keys("\r")
}

func (b *browser) keys(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

// enter types into a field.
func (b *browser) enter(selector, keys string) {
	b.t.Helper()
	b.await(selector)
	b.eval("document.querySelector(%q).focus()", selector)
	b.keys(keys)
}

// doubleClick clicks twice at the place where a control is at first.
func (b *browser) doubleClick(within, text string) {
	b.t.Helper()
	b.focus(within, text)
	var x, y float64
	_, err := fmt.Sscan(b.eval("(box => `${box.x + box.width / 2} ${box.y + box.height / 2}`)"+
		"(document.activeElement.getBoundingClientRect())"), &x, &y)
	rig.Must(b.t, err)
	b.do(chromedp.MouseClickXY(x, y), chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)))
}

// inView reports whether an element begins in the window.
func (b *browser) inView(selector string) bool {
	b.t.Helper()
	return b.eval("(box => box.top >= 0 && box.top < innerHeight)(document.querySelector(%q).getBoundingClientRect())", selector) == "true"
}

// logIn fills in the form.
func (b *browser) logIn(password string) {
	b.t.Helper()
	b.await("#health", "not logged in")
	b.enter("#password", password+"\r")
}
