package scramble

import (
	"slices"
	"unicode"
	"unicode/utf8"
)

// The alphabets are stated here and not taken from Unicode's tables, which grow from release to release.
// Within each, all letters take equally many bytes of UTF-8.

// span is the code points from first to last.
type span struct{ first, last rune }

func (s span) has(r rune) bool { return s.first <= r && r <= s.last }

// signs are punctuation, symbols, emoji and combining accents beyond ASCII. They stay as they are.
var signs = []span{
	{0x80, 0xBF}, {'×', '×'}, {'÷', '÷'}, {'ƒ', 'ƒ'}, {'Ƒ', 'Ƒ'}, {0x2B0, 0x36F}, {0x374, 0x385}, {0x2000, 0x2BFF},
	{0x2E00, 0x2E7F}, {0x3000, 0x3040}, {0x3099, 0x30A0}, {0x30FB, 0x30FF}, {0x3200, 0x33FF}, {0xE000, 0xF8FF},
	{0xFE00, 0xFE6F}, {0xFEFF, 0xFF0F}, {0xFF1A, 0xFF20}, {0xFF3B, 0xFF40}, {0xFF5B, 0xFF65}, {0xFFE0, 0xFFFF},
	{0x1F000, 0x1FBFF}, {0xE0000, 0xE01FF},
}

// script is where an alphabet lies. One with case has the small letters there that have a capital of their own.
type script struct {
	span
	cased bool
}

// scripts lists the alphabets of their own. A letter belongs to the first that has it.
var scripts = []script{
	{span{'à', 'þ'}, true},
	{span{0x100, 0x17E}, true},
	{span{0x180, 0x24F}, true},
	{span{0x1E00, 0x1EFF}, true},
	{span{'α', 'ω'}, true},
	{span{'ά', 'ώ'}, true}, // those with accents
	{span{'а', 'я'}, true},
	{span{'ѐ', 'џ'}, true},
	{span{0x460, 0x4FF}, true},
	{span{0x561, 0x586}, true},    // Armenian
	{span{0xFF41, 0xFF5A}, true},  // wide Latin
	{span{0xFF10, 0xFF19}, false}, // wide digits
	{span{0x5D0, 0x5EA}, false},   // Hebrew
	{span{0x627, 0x63A}, false},   // Arabic
	{span{0x641, 0x64A}, false},
	{span{0x905, 0x939}, false},   // Devanagari
	{span{0xE01, 0xE2E}, false},   // Thai
	{span{0x3041, 0x3093}, false}, // hiragana
	{span{0x30A1, 0x30F3}, false}, // katakana
	{span{0x4E00, 0x9FA5}, false}, // Han
	{span{0xAC00, 0xD7A3}, false}, // Hangul
}

// blockSize is that of the blocks whose other letters make up an alphabet each.
const blockSize = 128

// classify returns the script of a character beyond ASCII, and its small form. It reports false for a sign.
func classify(r rune) (_ script, small rune, isLetter bool) {
	if slices.ContainsFunc(signs, func(s span) bool { return s.has(r) }) {
		return script{}, r, false
	}
	small = unicode.ToLower(r)
	capital := unicode.ToUpper(small)
	paired := capital != small && unicode.ToLower(capital) == small && (r == small || r == capital) &&
		utf8.RuneLen(capital) == utf8.RuneLen(small)
	for _, s := range scripts {
		switch {
		case s.cased && paired && s.has(small):
			return s, small, true
		case !s.cased && s.has(r):
			return s, r, true
		}
	}
	first := r / blockSize * blockSize
	return script{span: span{first, first + blockSize - 1}}, r, true
}

// letter is a letter or a digit of a text.
type letter struct {
	at       int
	alphabet []rune // in order
	index    int
	upper    bool
}

var (
	asciiDigits  = []rune("0123456789")
	asciiLetters = []rune("abcdefghijklmnopqrstuvwxyz")
)

// lettersOf reports false if a text has a letter that is in none of the repertoire's alphabets.
func (r *repertoire) lettersOf(text []rune) ([]letter, bool) {
	letters := make([]letter, 0, len(text))
	for at, c := range text {
		switch {
		case '0' <= c && c <= '9':
			letters = append(letters, letter{at, asciiDigits, int(c - '0'), false})
		case 'a' <= c && c <= 'z':
			letters = append(letters, letter{at, asciiLetters, int(c - 'a'), false})
		case 'A' <= c && c <= 'Z':
			letters = append(letters, letter{at, asciiLetters, int(c - 'A'), true})
		case c >= utf8.RuneSelf:
			s, small, isLetter := classify(c)
			if !isLetter {
				continue
			}
			alphabet := r.alphabet(s, small)
			index, found := slices.BinarySearch(alphabet, small)
			if !found {
				return nil, false
			}
			letters = append(letters, letter{at, alphabet, index, small != c})
		}
	}
	return letters, true
}
