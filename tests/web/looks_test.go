//go:build web

package web

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/binwake/binwake/tests/rig"
)

// axeCore is installed by make test-web.
const axeCore = "../../internal/web/node_modules/axe-core/axe.min.js"

type look struct {
	width  int64
	scheme string
}

// inspect fails the test if the page is too wide, or axe-core finds a violation, on a light desktop or a dark phone.
// If $BINWAKE_SCREENSHOTS names a folder, it takes the other two pairs too, and saves a picture of each.
func (b *browser) inspect(name string) {
	b.t.Helper()
	folder := os.Getenv("BINWAKE_SCREENSHOTS")
	looks := []look{{phone, "dark"}, {desktop, "light"}}
	if folder != "" {
		looks = append([]look{{phone, "light"}, {desktop, "dark"}}, looks...)
	}
	b.loadAxe()
	for _, l := range looks {
		b.do(chromedp.EmulateViewport(l.width, 800), colorScheme(l.scheme))
		if b.eval("document.documentElement.scrollWidth <= innerWidth") != "true" {
			b.t.Errorf("%s is wider than %d pixels", name, l.width)
		}
		violations := b.eval(`axe.run({preload: false, resultTypes: ['violations']}).then(found => found.violations.map(
			v => v.id + ': ' + v.nodes.slice(0, 2).map(node => node.html + ' ' + node.failureSummary).join('\n')).join('\n'))`)
		if violations != "" {
			b.t.Errorf("%s, as %v, has violations:\n%s", name, l, violations)
		}
		if folder != "" {
			b.save(filepath.Join(folder, fmt.Sprintf("%s-%d-%s.png", name, l.width, l.scheme)))
		}
	}
}

// save takes the picture from the top, as the header follows the window.
func (b *browser) save(path string) {
	b.t.Helper()
	scrolled := b.eval("scrollY")
	b.eval("scrollTo(0, 0)")
	picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	rig.Must(b.t, err)
	rig.Must(b.t, os.WriteFile(path, picture, 0o644))
	b.eval("scrollTo(0, %s)", scrolled)
}

func (b *browser) loadAxe() {
	b.t.Helper()
	if b.eval("typeof axe") != "undefined" {
		return
	}
	script, err := os.ReadFile(axeCore)
	rig.Must(b.t, err)
	_, err = chromedp.Run(b.ctx, chromedp.Evaluate[bool](string(script)+"\n;true"))
	rig.Must(b.t, err)
}

func colorScheme(scheme string) chromedp.Action[chromedp.Void] {
	return chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
		_, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
		return err
	})
}
