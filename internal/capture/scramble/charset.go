package scramble

import (
	"slices"
	"sync"
	"unicode"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
)

// repertoire is the letters that a character set has, so that a masked text can be stored where the clear one was.
type repertoire struct {
	// encoding is nil for all of Unicode.
	encoding encoding.Encoding
	// has, if set, tells the codes of the character set from those that the encoding adds to it.
	has       func(code string) bool
	alphabets sync.Map // by alphabetID
}

type alphabetID struct {
	script
	width int
}

var allOfUnicode, onlyASCII = &repertoire{}, &repertoire{encoding: charmap.ISO8859_1, has: func(string) bool { return false }}

// repertoires has the character sets by their names in a definition, which has none for PostgreSQL's text.
var repertoires = map[string]*repertoire{
	"": allOfUnicode, "utf8mb4": allOfUnicode, "utf8mb3": allOfUnicode, "ucs2": allOfUnicode, "utf16": allOfUnicode,
	"utf16le": allOfUnicode, "utf32": allOfUnicode, "gb18030": allOfUnicode,

	"latin1":   {encoding: charmap.Windows1252},
	"latin2":   {encoding: charmap.ISO8859_2},
	"latin5":   {encoding: charmap.ISO8859_9},
	"latin7":   {encoding: charmap.ISO8859_13},
	"greek":    {encoding: charmap.ISO8859_7},
	"hebrew":   {encoding: charmap.ISO8859_8},
	"cp850":    {encoding: charmap.CodePage850},
	"cp852":    {encoding: charmap.CodePage852},
	"cp866":    {encoding: charmap.CodePage866},
	"cp1250":   {encoding: charmap.Windows1250},
	"cp1251":   {encoding: charmap.Windows1251},
	"cp1256":   {encoding: charmap.Windows1256, has: lacking("\x8a", "\x8f", "\x98", "\x9a", "\x9f", "\xaa", "\xc0", "\xff")},
	"cp1257":   {encoding: charmap.Windows1257},
	"koi8r":    {encoding: charmap.KOI8R},
	"koi8u":    {encoding: charmap.KOI8U, has: lacking("\xae", "\xbe")},
	"macroman": {encoding: charmap.Macintosh},
	"tis620":   {encoding: charmap.Windows874},
	"cp932":    {encoding: japanese.ShiftJIS},
	"sjis":     {encoding: japanese.ShiftJIS, has: func(code string) bool { return code < "\xeb" && code[0] != 0x87 }},
	"ujis":     {encoding: japanese.EUCJP, has: isJIS},
	"eucjpms":  {encoding: japanese.EUCJP, has: isJIS},
	"euckr":    {encoding: korean.EUCKR},
	"gbk":      {encoding: simplifiedchinese.GBK, has: isGBK},
	"gb2312":   {encoding: simplifiedchinese.GBK, has: isGB2312},
	"big5":     {encoding: traditionalchinese.Big5, has: isBig5},
}

func repertoireOf(charset string) *repertoire {
	if r, known := repertoires[charset]; known {
		return r
	}
	return onlyASCII
}

func lacking(codes ...string) func(string) bool {
	return func(code string) bool { return !slices.Contains(codes, code) }
}

func isJIS(code string) bool { return code < "\xf5" && code[0] != 0xad }

func isGBK(code string) bool { return code < "\xfe\x50" && code != "\xa8\xbc" && code != "\xa8\xbf" }

func isGB2312(code string) bool {
	return len(code) == 2 && code[1] >= 0xa1 && ("\xa1" <= code && code < "\xa8\xbb" || "\xa8\xc5" <= code && code < "\xf8")
}

func isBig5(code string) bool {
	return "\xa1" <= code && code < "\xc6\x7f" || "\xc9" <= code && code < "\xf9\xd6"
}

// width is how many bytes a letter takes, as far as those of one script differ in that. It is 0 if the set lacks it.
func (r *repertoire) width(c rune) int {
	if r.encoding == nil {
		return 1
	}
	code, err := r.encoding.NewEncoder().String(string(c))
	if err != nil || r.has != nil && !r.has(code) {
		return 0
	}
	return len(code)
}

// alphabet lists the letters that may stand for one of a script: those that take as much room, in either case.
func (r *repertoire) alphabet(s script, small rune) []rune {
	id := alphabetID{s, r.width(small)}
	if known, ok := r.alphabets.Load(id); ok {
		return known.([]rune)
	}
	var letters []rune
	for c := s.first; c <= s.last && id.width > 0; c++ {
		its, itsSmall, isLetter := classify(c)
		belongs := isLetter && its == s && itsSmall == c && r.width(c) == id.width
		if belongs && (!s.cased || r.width(unicode.ToUpper(c)) == id.width) {
			letters = append(letters, c)
		}
	}
	r.alphabets.Store(id, letters)
	return letters
}
