package scramble

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/binwake/binwake/internal/change"
)

const key = "0123456789abcdef"

func typed(name, charset string) change.Column {
	return change.MySQLColumn(name, change.Column{Name: "c", Length: 9, Native: change.Native{Charset: charset}})
}

// scrambled masks a value's data, and wants that to be undone.
func scrambled(t *testing.T, column change.Column, data string) string {
	t.Helper()
	mask, err := New(key, column)
	if err != nil {
		t.Fatal(err)
	}
	masked, err := mask.Apply(change.TextValue(data))
	if err != nil {
		t.Fatalf("%s: %v", data, err)
	}
	if back, ok := mask.Undo(masked); !ok || back.Data != data {
		t.Fatalf("%q gives %q, which comes back as %q", data, masked.Data, back.Data)
	}
	return masked.Data
}

func TestIntegersFitWhereTheyDidAndStayDistinct(t *testing.T) {
	numbers := []string{"-9223372036854775808", "9223372036854775807", "18446744073709551615", "2147483647", "-2147483648", "8388607"}
	for n := -300; n <= 300; n++ {
		numbers = append(numbers, strconv.Itoa(n), strconv.Itoa(32768+n), strconv.Itoa(-32768+n))
	}
	fits := func(n string) (types string) {
		for _, bits := range []int{8, 16, 24, 32, 64} {
			_, signed := strconv.ParseInt(n, 10, bits)
			_, unsigned := strconv.ParseUint(n, 10, bits)
			types += fmt.Sprint(signed == nil, unsigned == nil, len(n))
		}
		return types
	}
	seen := map[string]bool{}
	for _, n := range numbers {
		masked := scrambled(t, typed("bigint", ""), n)
		if seen[masked] || fits(masked) != fits(n) || (masked == n) != (n == "0") {
			t.Fatalf("%s gives %s", n, masked)
		}
		seen[masked] = true
	}
}

func TestAValueMasksAlikeInEveryType(t *testing.T) {
	const id = "f81d4fae-7dec-11d0-a765-00a0c91e6bf6"
	text := func(data string) string { return scrambled(t, typed("varchar", "utf8mb4"), data) }
	integer := scrambled(t, typed("int", ""), "4711")
	packed := scrambled(t, typed("binary", ""), "\xf8\x1d\x4f\xae\x7d\xec\x11\xd0\xa7\x65\x00\xa0\xc9\x1e\x6b\xf6")
	for _, pair := range [][2]string{
		{integer, text("4711")},
		{"00" + integer, text("004711")},
		{integer + ".00", scrambled(t, typed("decimal", ""), "4711.00")},
		{scrambled(t, typed("decimal", ""), "-0.25") + "0", scrambled(t, typed("decimal", ""), "-0.250")},
		{scrambled(t, typed("date", ""), "1984-02-29") + " 00:00:00.000", scrambled(t, typed("datetime", ""), "1984-02-29 00:00:00.000")},
		{scrambled(t, typed("datetime", ""), "2020-05-06 07:08:09.5") + "00", scrambled(t, typed("timestamp", ""), "2020-05-06 07:08:09.500")},
		{fmt.Sprintf("%x", packed), strings.ReplaceAll(text(id), "-", "")},
		{strings.ToUpper(text(id)), text(strings.ToUpper(id))},
		{strings.ToUpper(text("zoë.müller@пример.de")), text("ZOË.MÜLLER@ПРИМЕР.DE")},
		{text("Müller") + "  ", scrambled(t, typed("char", "latin1"), "Müller  ")},
		{text("ab-c"), text("abc")[:2] + "-" + text("abc")[2:]},
		{strings.Split(text("ann@example.com"), "@")[1], strings.Split(text("bob@example.com"), "@")[1]},
	} {
		if pair[0] != pair[1] {
			t.Errorf("%q is not %q", pair[0], pair[1])
		}
	}
}

func TestValuesKeepTheirForm(t *testing.T) {
	for _, c := range []struct{ typeName, data, form string }{
		{"varchar", "Ann O'Neil-42", `[A-Z][a-z]{2} [A-Z]'[A-Z][a-z]{3}-\d\d`},
		{"varchar", "ann.lee+x@mail.example.org", `[a-z]{3}\.[a-z]{3}\+[a-z]@[a-z]{4}\.[a-z]{7}\.org`},
		{"varchar", "Иван 山田 😀 김", `[А-Я][а-я]{3} \p{Han}{2} 😀 \p{Hangul}`},
		{"varchar", "f81d4fae-7dec-41d0-a765-00a0c91e6bf6", `[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}`},
		{"text", strings.Repeat("word 12 ", 90), `([a-z]{4} \d\d ){90}`},
		{"decimal", "-123.4500", `-1[0-2]\d\.\d[1-9]00`},
		{"year", "2155", `215[0-4]`},
		{"date", "1980-05-00", `1980-\d\d-00`},
		{"date", "0044-03-15 BC", `0044-\d\d-\d\d BC`},
		{"time", "23:59:59.120", `([01]\d|2[0-3]):\d\d:\d\d\.\d[1-9]0`},
		{"time", "-100:00:00", `-\d{2,3}:\d\d:\d\d`},
	} {
		masked := scrambled(t, typed(c.typeName, "utf8mb4"), c.data)
		if masked == c.data || !regexp.MustCompile("^"+c.form+"$").MatchString(masked) {
			t.Errorf("%s gives %s", c.data, masked)
		}
	}
	for _, size := range []int{0, 1, 15, 16, 128, 129, 300} {
		data := strings.Repeat("\x00", size)
		if masked := scrambled(t, typed("blob", ""), data); len(masked) != size || size > 0 && masked == data {
			t.Errorf("%d bytes give %x", size, masked)
		}
	}
}

func TestTimestampsStayInTheirRange(t *testing.T) {
	for _, first := range []int64{1, 1<<31 - 1 - 40*86400} {
		for second := first; second <= first+40*86400; second += 86400 / 8 {
			masked := scrambled(t, typed("timestamp", ""), time.Unix(second, 0).UTC().Format(time.DateTime))
			if at, err := time.Parse(time.DateTime, masked); err != nil || at.Unix() < 1 || at.Unix() >= 1<<31 {
				t.Fatalf("second %d gives %s", second, masked)
			}
		}
	}
}

func TestShortWordsStayDistinctInAnyCase(t *testing.T) {
	seen := map[string]bool{}
	for i := range 26 * 26 {
		word := string([]rune{[]rune("aA")[i%2] + rune(i/26), 'a' + rune(i%26)})
		seen[strings.ToLower(scrambled(t, typed("char", "ascii"), word))] = true
	}
	if len(seen) != 26*26 {
		t.Errorf("only %d are left", len(seen))
	}
}

func TestWhatCannotBeScrambledIsRefused(t *testing.T) {
	inet := change.Column{Type: change.String, Native: change.Native{Engine: change.Postgres, Type: "inet"}}
	for _, column := range []change.Column{typed("json", ""), typed("enum", ""), typed("double", ""), typed("inet4", ""), inet} {
		if _, err := New(key, column); err == nil {
			t.Errorf("%s has a mask", column.Native.Type)
		}
	}
	for _, c := range []struct {
		column change.Column
		value  change.Value
	}{
		{typed("date", ""), change.TextValue("2020-02-31")},
		{typed("varchar", "armscii8"), change.TextValue("Արամ")},
		{typed("varchar", "sjis"), change.BytesValue("\x81\x5f")},
	} {
		mask, _ := New(key, c.column)
		if v, err := mask.Apply(c.value); err == nil || v.Data != "" || strings.Contains(err.Error(), c.value.Data) {
			t.Errorf("%s gives %v and %v", c.value, v, err)
		}
	}
}

// Targets hold these values, and rows are found by them. A change here would need every masked table read again.
func TestMasksKeepTheirValues(t *testing.T) {
	var got []string
	for _, c := range [][2]string{
		{"int", "4711"}, {"decimal", "-12.50"}, {"varchar", "Zoë Lee"}, {"varchar", "ann@example.com"}, {"year", "1999"},
		{"datetime", "2020-05-06 07:08:09.5"}, {"time", "12:00:00"}, {"char", "f81d4fae-7dec-11d0-a765-00a0c91e6bf6"},
	} {
		got = append(got, scrambled(t, typed(c[0], "utf8mb4"), c[1]))
	}
	// The alphabets rest on the cases of Unicode's letters, and on the tables of the character sets.
	digest := sha256.New()
	fmt.Fprint(digest, scrambled(t, typed("blob", ""), strings.Repeat("b", 200)))
	for _, name := range slices.Sorted(maps.Keys(repertoires)) {
		for _, s := range scripts {
			fmt.Fprint(digest, string(repertoires[name].alphabet(s, s.first)), string(repertoires[name].alphabet(s, s.last)))
		}
	}
	got = append(got, fmt.Sprintf("%.8x", digest.Sum(nil)))
	const want = "4623 -63.50 Ckô Qyw mou@jqngars.com 1991 2020-11-03 20:45:04.9 19:34:39 " +
		"bc32567b-1535-1e08-8dfd-ad6b39311317 b5cfa0241c076190"
	if strings.Join(got, " ") != want {
		t.Errorf("got %s", strings.Join(got, " "))
	}
}

func BenchmarkMasks(b *testing.B) {
	for name, data := range map[string]string{"int": "4711123", "varchar": "ann.lee@example.com"} {
		mask, _ := New(key, typed(name, "utf8mb4"))
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, _ = mask.Apply(change.TextValue(data))
			}
		})
	}
}
