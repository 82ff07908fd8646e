package scramble

import (
	"math/big"
	"strconv"
	"strings"

	"github.com/binwake/binwake/internal/change"
)

// The least magnitudes that the integer types cannot hold, above zero and below it.
var positiveLimits, negativeLimits = integerLimits()

func integerLimits() (positive, negative []*big.Int) {
	for _, bits := range []uint{8, 16, 24, 32, 64} {
		signed := new(big.Int).Lsh(one, bits-1)
		positive = append(positive, signed, new(big.Int).Lsh(one, bits))
		negative = append(negative, new(big.Int).Add(signed, one))
	}
	return positive, negative
}

// number keeps the sign, the count of digits on each side of the point, and the integer types that hold the number.
func (p permuter) number(text string) (string, bool) {
	sign, magnitude := cutSign(text)
	whole, fraction, _ := strings.Cut(magnitude, ".")
	if whole == "" || !isDigits(whole) || !isDigits(fraction) {
		return "", false
	}
	n, _ := new(big.Int).SetString(whole, 10)
	b := band{new(big.Int), one}
	if digits := len(strings.TrimLeft(whole, "0")); digits > 0 {
		ten := big.NewInt(10)
		b.low = new(big.Int).Exp(ten, big.NewInt(int64(digits-1)), nil)
		b.high = new(big.Int).Mul(b.low, ten)
	}
	limits := positiveLimits
	if sign != "" {
		limits = negativeLimits
	}
	fraction = p.withFraction(b.cut(n, limits), n, fraction, "number"+sign)
	return sign + n.String() + fraction, true
}

// withFraction permutes a number in its band together with the digits after its point, which it returns with that point.
// The zeros at their end stay, so that the scale of a column does not count.
func (p permuter) withFraction(b band, n *big.Int, fraction, tweak string) string {
	digits := []byte(strings.TrimRight(fraction, "0"))
	places := make([]place, len(digits))
	least := func(i int) byte {
		if i == len(digits)-1 {
			return '1'
		}
		return '0'
	}
	for i, digit := range digits {
		places[i] = place{int(digit - least(i)), int('9'-least(i)) + 1}
	}
	p.within(b, n, places, tweak)
	for i, place := range places {
		digits[i] = least(i) + byte(place.digit)
	}
	if fraction == "" {
		return ""
	}
	return change.PadToScale("."+string(digits), len(fraction))
}

// year keeps the decade, within what MySQL's YEAR holds.
func (p permuter) year(text string) (string, bool) {
	const first, last = 1901, 2155
	year, err := strconv.Atoi(text)
	if err != nil || year < first || year > last {
		return text, text == "0"
	}
	decade := year / 10 * 10
	return strconv.Itoa(p.between(max(first, decade), min(last+1, decade+10), year, "year")), true
}

func cutSign(text string) (sign, rest string) {
	rest = strings.TrimPrefix(text, "-")
	return text[:len(text)-len(rest)], rest
}

func isDigits(text string) bool { return strings.Trim(text, "0123456789") == "" }
