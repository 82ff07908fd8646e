package config

import (
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// HTTP is the server for health checks, metrics and the web page.
type HTTP struct {
	// Address is host:port, HTTPOff, or empty for DefaultHTTPAddress.
	Address string `yaml:"address"`
	Token   Secret `yaml:"token"`
	// ReadToken lets its holder see all that Token does, and change nothing.
	ReadToken Secret `yaml:"read_token"`
}

// Special values of HTTP.Address.
const (
	DefaultHTTPAddress = "127.0.0.1:8080"
	HTTPOff            = "off"
)

const minTokenLength = 16

// IsLoopback reports whether a host, without its port, can only be this machine.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

func (h *HTTP) complete(check *Checker) {
	const tooShort = "is too short; use 16 or more random characters, as from openssl rand -hex 16"
	check.That(h.Token == "" || len(h.Token) >= minTokenLength, "http.token", tooShort)
	check.That(h.ReadToken == "" || len(h.ReadToken) >= minTokenLength, "http.read_token", tooShort)
	check.That(h.ReadToken == "" || h.ReadToken != h.Token, "http.read_token",
		"is the same as http.token, so its holder could change things; make another")
	if h.Address == "" || h.Address == HTTPOff {
		return
	}
	host, port, _ := net.SplitHostPort(h.Address)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		check.Fail("http.address", "is not host:port; write it like 127.0.0.1:8080, or as off")
		return
	}
	check.That(IsLoopback(host) || h.Token != "", "http.address",
		"can be reached from other machines; set http.token, or use 127.0.0.1")
}
