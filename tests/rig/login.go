package rig

import (
	"io"
	"os"
	"path/filepath"
	"regexp"

	"github.com/creack/pty"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
)

// DataFile returns the text of a file in the default data directory.
func (p *Pipeline) DataFile(name string) string {
	p.t.Helper()
	text, err := os.ReadFile(filepath.Join(p.Dir, ".binwake", name))
	Must(p.t, err)
	return string(text)
}

// EmbeddedClient returns a client that logs in to the embedded broker as the manual says.
func (p *Pipeline) EmbeddedClient(options ...kgo.Opt) *kgo.Client {
	p.t.Helper()
	login := plain.Auth{User: "binwake", Pass: p.DataFile("secret")}
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(p.DataFile("broker")), kgo.SASL(login.AsMechanism()))...)
	Must(p.t, err)
	p.t.Cleanup(client.Close)
	return client
}

var pageAddress = regexp.MustCompile(`url=(http://\S+)/`)

// PageURL waits for the web page, and returns the last address that was logged, without its final slash.
func (p *Pipeline) PageURL() string {
	p.t.Helper()
	p.AwaitLog("the web page is ready")
	found := pageAddress.FindAllStringSubmatch(p.Log(), -1)
	return found[len(found)-1][1]
}

var loginLink = regexp.MustCompile(`(http://\S+#key=\S+)\s`)

// StartOnTerminal starts `binwake run` with a terminal as its standard error, and returns the link that it prints there.
func (p *Pipeline) StartOnTerminal() string {
	p.t.Helper()
	screen, terminal, err := pty.Open()
	Must(p.t, err)
	defer terminal.Close()
	shown, err := os.Create(filepath.Join(p.t.TempDir(), "screen"))
	Must(p.t, err)
	go func() {
		defer screen.Close()
		defer shown.Close()
		_, _ = io.Copy(shown, screen) // until binwake run ends
	}()
	p.Process.Stderr = terminal
	p.Launch()
	p.Process.Stderr = nil
	var found [][]byte
	p.Eventually(func() string {
		text, _ := os.ReadFile(shown.Name())
		found = loginLink.FindSubmatch(text)
		if found == nil {
			return "the terminal shows no link:\n" + string(text)
		}
		return ""
	})
	return string(found[1])
}
