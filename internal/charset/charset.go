// Package charset turns text in any of MySQL's character sets into UTF-8.
//
// Text is decoded only if MySQL would convert it back to the same bytes; anything else stays bytes.
// Published tables differ from MySQL's in just the characters that matter (0x5C in sjis), so the
// tables are learned from the server.
package charset

import (
	"context"
	"encoding/binary"
	"fmt"
	"strings"
	"sync"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/dbconn"
	"github.com/binwake/binwake/internal/sqltext"
)

// Decoder gives the value of a column that stores the given bytes.
type Decoder func(raw string) change.Value

// Library learns each character set once. It is safe for concurrent use.
type Library struct {
	db      dbconn.Querier
	mu      sync.Mutex
	learned map[string]Decoder
}

// NewLibrary returns a Library that asks db.
func NewLibrary(db dbconn.Querier) *Library {
	return &Library{db: db, learned: map[string]Decoder{
		"binary": change.BytesValue, "utf8mb4": fromUTF8, "utf8mb3": fromUTF8, "utf32": fromUTF32,
		"ucs2": fromUTF16(binary.BigEndian, 0xFFFF), "utf16": fromUTF16(binary.BigEndian, utf8.MaxRune),
		"utf16le": fromUTF16(binary.LittleEndian, utf8.MaxRune),
	}}
}

// Decoder returns the decoder of a character set.
func (l *Library) Decoder(ctx context.Context, charset string) (Decoder, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.learned[charset] == nil {
		t, err := learn(ctx, l.db, charset)
		if err != nil {
			return nil, fmt.Errorf("reading character set %s: %w", charset, err)
		}
		l.learned[charset] = t.decode
	}
	return l.learned[charset], nil
}

// Decoders returns a decoder for each of a table's columns; nil where a column holds no text.
func (l *Library) Decoders(ctx context.Context, columns []change.Column) (decoders []Decoder, err error) {
	decoders = make([]Decoder, len(columns))
	for i := range columns {
		if columns[i].Class() == change.String {
			if decoders[i], err = l.Decoder(ctx, columns[i].Charset); err != nil {
				return nil, err
			}
		}
	}
	return decoders, nil
}

func fromUTF8(raw string) change.Value {
	if utf8.ValidString(raw) {
		return change.TextValue(raw)
	}
	return change.BytesValue(raw)
}

func fromUTF16(order binary.ByteOrder, highest rune) Decoder {
	return func(raw string) change.Value {
		text, rest := make([]byte, 0, len(raw)), []byte(raw)
		for len(rest) > 0 {
			r, size := rune(-1), 2
			if len(rest) >= 2 {
				r = rune(order.Uint16(rest))
			}
			if len(rest) >= 4 && utf16.IsSurrogate(r) {
				if joined := utf16.DecodeRune(r, rune(order.Uint16(rest[2:]))); joined != utf8.RuneError {
					r, size = joined, 4
				}
			}
			if !utf8.ValidRune(r) || r > highest {
				return change.BytesValue(raw)
			}
			text, rest = utf8.AppendRune(text, r), rest[size:]
		}
		return change.TextValue(string(text))
	}
}

func fromUTF32(raw string) change.Value {
	text := make([]byte, 0, len(raw)/4)
	for rest := []byte(raw); len(rest) > 0; rest = rest[4:] {
		if len(rest) < 4 || !utf8.ValidRune(rune(binary.BigEndian.Uint32(rest))) {
			return change.BytesValue(raw)
		}
		text = utf8.AppendRune(text, rune(binary.BigEndian.Uint32(rest)))
	}
	return change.TextValue(string(text))
}

// table holds the characters of a set that survive a trip through Unicode.
type table struct {
	single   [256]rune // -1 where a byte is not a character by itself
	multiple map[string]rune
}

// learn has the server convert every character of the basic plane to the set and back.
func learn(ctx context.Context, db dbconn.Querier, charset string) (*table, error) {
	var characters []string
	for r := range rune(0x10000) {
		if r != '\n' && utf8.ValidRune(r) {
			characters = append(characters, string(r))
		}
	}
	converted := "CONVERT(" + sqltext.String(strings.Join(characters, "\n")) + " USING " + sqltext.Ident(charset) + ")"
	var there, back string
	err := db.QueryRowContext(ctx, "SELECT CAST(c AS BINARY), CONVERT(c USING utf8mb4) FROM (SELECT "+converted+" c) converted").Scan(&there, &back)
	if err != nil {
		return nil, err
	}
	codes, returned := strings.Split(there, "\n"), strings.Split(back, "\n")
	if len(codes) != len(characters) || len(returned) != len(characters) {
		return nil, fmt.Errorf("the server returned %d characters of %d", len(codes), len(characters))
	}
	t := &table{multiple: map[string]rune{}}
	for b := range t.single {
		t.single[b] = -1
	}
	t.single['\n'] = '\n'
	for i, code := range codes {
		r, _ := utf8.DecodeRuneInString(characters[i])
		if returned[i] == characters[i] && len(code) == 1 {
			t.single[code[0]] = r
		} else if returned[i] == characters[i] {
			t.multiple[code] = r
		}
	}
	return t, nil
}

func (t *table) decode(raw string) change.Value {
	same := 0
	for same < len(raw) && raw[same] < utf8.RuneSelf && t.single[raw[same]] == rune(raw[same]) {
		same++
	}
	if same == len(raw) {
		return change.TextValue(raw)
	}
	text := append(make([]byte, 0, 2*len(raw)), raw[:same]...)
	for rest := raw[same:]; rest != ""; {
		r, size := t.single[rest[0]], 1
		for known := r >= 0; !known; r, known = t.multiple[rest[:size]] {
			if size++; size > min(4, len(rest)) {
				return change.BytesValue(raw)
			}
		}
		text, rest = utf8.AppendRune(text, r), rest[size:]
	}
	return change.TextValue(string(text))
}
