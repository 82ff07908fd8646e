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
	t.Parallel()
	port, err := server.FreePort()
	rig.Must(t, err)
	p := rig.New(t, rig.Options{Embedded: true, YAML: fmt.Sprintf("http: {address: %q}", server.Loopback(port))})
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'private')")
	b := open(t, p.StartOnTerminal())
	b.press("#tables", p.Name+".t")
	b.do(chromedp.Reload())
	b.await("#record", "private")
	if left := b.eval("location.hash + document.cookie"); left != "" {
		t.Errorf("the address or a cookie holds %s", left)
	}

	p.Stop()
	link := p.StartOnTerminal()
	b.await("#health", "not logged in")
	if strings.Contains(b.eval("document.body.textContent"), "private") {
		t.Error("rows are shown with no login")
	}
	b.do(chromedp.Navigate(link))
	b.await("#health", "healthy")

	p.Stop()
	p.Start()
	b.logIn("a-wrong-password")
	b.await("#refusal", "did not log you in")
	b.inspect("login")
	secret := p.DataFile("secret")
	b.logIn(secret + " ")
	b.await("#health", "healthy")
	if strings.Contains(b.eval("JSON.stringify(localStorage)"), secret) {
		t.Error("the browser keeps the secret")
	}
}

func TestThePageWorksUnderAToken(t *testing.T) {
	t.Parallel()
	const token = "0123456789abcdef"
	p := rig.New(t, rig.Options{Embedded: true, YAML: "http: {address: '127.0.0.1:0', token: " + token + ", read_token: " + readToken + "}"})
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY)")
	page := p.Start().PageURL()
	// A password in the address stands in for the browser's prompt.
	b := open(t, strings.Replace(page, "//", "//anyone:"+token+"@", 1)+"/")
	b.await("#health", "healthy")
	b.press("#tables", "Verify")
	b.await("#tables .job", "equal")

	reader := open(t, strings.Replace(page, "//", "//anyone:"+readToken+"@", 1)+"/")
	reader.await("#tables .job", "equal")
	reader.expect("nav", "read-only")
}
