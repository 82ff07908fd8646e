package jsonscan

const hexDigits = "0123456789abcdef"

var escapes = func() (table [256]byte) {
	for c := range ' ' {
		table[c] = 'u'
	}
	table['"'], table['\\'], table['\n'], table['\r'], table['\t'] = '"', '\\', 'n', 'r', 't'
	return table
}()

// AppendString appends UTF-8 text as a JSON string, escaping only what JSON requires.
func AppendString(out []byte, text string) []byte {
	out = append(out, '"')
	plain := 0
	for i := range len(text) {
		c := text[i]
		if escapes[c] == 0 {
			continue
		}
		if out = append(append(out, text[plain:i]...), '\\', escapes[c]); escapes[c] == 'u' {
			out = append(out, '0', '0', hexDigits[c>>4], hexDigits[c&15])
		}
		plain = i + 1
	}
	return append(append(out, text[plain:]...), '"')
}
