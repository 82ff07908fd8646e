//go:build web

package web

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/server"
)

func TestALoginLastsOneRun(t *testing.T) {
	port, err := server.FreePort()
	rig.Must(t, err)
	p := rig.New(t, rig.Options{Embedded: true, YAML: fmt.Sprintf("http: {address: %q}", server.Loopback(port))})
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'private')")
	b := open(t, p.StartOnTerminal())
	b.await("#health", "healthy")
	rig.Must(t, chromedp.Do(b.ctx, chromedp.Reload()))
	b.await("#record", "private")
	if left := b.eval("location.hash + document.cookie"); left != "" {
		t.Errorf("the address or a cookie holds %s", left)
	}

	p.Stop()
	link := p.StartOnTerminal()
	b.await("#health", "not logged in")
	if b.eval("document.querySelector('#record').checkVisibility()") != "false" {
		t.Error("rows are shown with no login")
	}
	b.eval(fmt.Sprintf("location.href = %q", link))
	b.await("#health", "healthy")

	p.Stop()
	p.Start()
	b.logIn("a-wrong-password")
	b.await("#refusal", "did not log you in")
	b.shoot("login", 390)
	secret := p.DataFile("secret")
	b.logIn(secret + " ")
	b.await("#health", "healthy")
	if strings.Contains(b.eval("JSON.stringify(localStorage)"), secret) {
		t.Error("the browser keeps the secret")
	}
}

func TestThePageWorksUnderAToken(t *testing.T) {
	const token = "0123456789abcdef"
	p := rig.New(t, rig.Options{Embedded: true, YAML: "http: {address: '127.0.0.1:0', token: " + token + "}"})
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY)")
	page := p.Start().PageURL()
	// A password in the address stands in for the browser's prompt.
	b := open(t, strings.Replace(page, "//", "//anyone:"+token+"@", 1)+"/")
	b.await("#health", "healthy")
	b.click(`[aria-label^="Resync"]`)
	b.await("#outcome", "will be read again")
}
