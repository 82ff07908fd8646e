package scramble

import (
	"math/big"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Text keeps its shape: a letter becomes one of its alphabet and case, a digit a digit, and all else stays. The result
// depends on neither the case nor what stays. So texts that a collation takes for equal on those grounds are equal
// afterwards, and no others.

// textKind is a set of texts that is permuted within itself.
type textKind int

const (
	plainText textKind = iota
	lowerUUID
	upperUUID
	address
)

var addressForm = regexp.MustCompile(`^([^@\s]+@)([^@\s]+)(\.[A-Za-z]{2,3} *)$`)

func kindOf(text string) textKind {
	switch {
	case strings.Contains(text, "@") && addressForm.MatchString(text):
		return address
	case !uuidForm.MatchString(text):
	case text == strings.ToLower(text):
		return lowerUUID
	case text == strings.ToUpper(text):
		return upperUUID
	}
	return plainText
}

// text goes on in the rare case that a result is of another kind, where some other text would have it too.
func (r *repertoire) text(p permuter, text string) (_ string, ok bool) {
	if !utf8.ValidString(text) {
		return "", false
	}
	kind := kindOf(text)
	for {
		text, ok = r.textOfKind(p, text, kind)
		if !ok || kindOf(text) == kind {
			return text, ok
		}
	}
}

func (r *repertoire) textOfKind(p permuter, text string, kind textKind) (string, bool) {
	switch kind {
	case lowerUUID:
		return p.uuidText(text), true
	case upperUUID:
		return strings.ToUpper(p.uuidText(text)), true
	case address:
		return r.address(p, text)
	}
	return r.letters(p, text, "")
}

// address keeps the top-level domain, so that an e-mail address stays valid. Those of one domain still share one.
func (r *repertoire) address(p permuter, text string) (string, bool) {
	parts := addressForm.FindStringSubmatch(text)
	domain, domainOK := r.letters(p, parts[2], "domain")
	mailbox, mailboxOK := r.letters(p, parts[1], "mailbox"+r.spelling(p.masked(parts[2], domain)+parts[3]))
	return mailbox + domain + parts[3], domainOK && mailboxOK
}

// letters permutes the letters and digits of a text.
func (r *repertoire) letters(p permuter, text, tweak string) (string, bool) {
	runes := []rune(text)
	letters, ok := r.lettersOf(runes)
	if !ok {
		return "", false
	}
	previous := ""
	for run := range slices.Chunk(letters, runLength) {
		in := spell(run)
		if isDigits(in) {
			p.digits(run, in, tweak+previous)
		} else {
			p.word(run, tweak+previous)
		}
		previous = p.masked(in, spell(run))
	}
	for _, l := range letters {
		runes[l.at] = l.alphabet[l.index]
		if l.upper {
			runes[l.at] = unicode.ToUpper(runes[l.at])
		}
	}
	return string(runes), true
}

func (p permuter) word(letters []letter, tweak string) {
	places := make([]place, len(letters))
	for i, l := range letters {
		places[i] = place{l.index, len(l.alphabet)}
	}
	p.permutePlaces(new(big.Int), one, places, "word"+tweak)
	for i, place := range places {
		letters[i].index = place.digit
	}
}

// digits masks a text that has only digits as the number that they spell, so that it still joins with that.
func (p permuter) digits(letters []letter, spelled, tweak string) {
	if tweak != "" { // they are only a part of the text
		p.word(letters, tweak)
		return
	}
	number, _ := p.number(spelled)
	for i, digit := range []byte(number) {
		letters[len(letters)-len(number)+i].index = int(digit - '0')
	}
}

// spelling is all that counts of a text: its letters in lower case, and its digits.
func (r *repertoire) spelling(text string) string {
	letters, _ := r.lettersOf([]rune(text))
	return spell(letters)
}

func spell(letters []letter) string {
	runes := make([]rune, len(letters))
	for i, l := range letters {
		runes[i] = l.alphabet[l.index]
	}
	return string(runes)
}
