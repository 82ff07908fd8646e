package scramble

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"math/big"
	"slices"
)

var one = big.NewInt(1)

// permuter is a key's permutations, or their inverses.
type permuter struct {
	block cipher.Block
	back  bool
}

func newPermuter(key string) permuter {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte("binwake scramble"))
	block, _ := aes.NewCipher(mac.Sum(nil)) // it takes any 32 bytes
	return permuter{block: block}
}

func (p permuter) inverse() permuter { return permuter{p.block, !p.back} }

// masked returns the one of a permutation's input and output that is masked.
func (p permuter) masked(in, out string) string {
	if p.back {
		return in
	}
	return out
}

// permute replaces a number from 0 to below size by another such. Each tweak gives another permutation.
func (p permuter) permute(x, size *big.Int, tweak string) {
	if size.Cmp(one) <= 0 {
		return
	}
	const leastBits = 4
	bits := max(leastBits, new(big.Int).Sub(size, one).BitLen())
	f := newFF1(p.block, bits, append([]byte(tweak+":"), size.Bytes()...))
	// The cipher permutes a power of two. Applied again for as long as it leaves the range, it permutes the range.
	walk := func(decrypt bool) {
		f.crypt(x, decrypt)
		for x.Cmp(size) >= 0 {
			f.crypt(x, decrypt)
		}
	}
	if !size.IsUint64() {
		walk(p.back)
		return
	}
	// In a small range some number would stay as it is. So each goes to the next one in a secret order.
	walk(false)
	if p.back {
		x.Sub(x, one)
	} else {
		x.Add(x, one)
	}
	x.Mod(x, size)
	walk(true)
}

// place is one digit of a number whose digits each have a radix of their own.
type place struct{ digit, radix int }

// permutePlaces permutes some digits as one number, together with a head that is below a size.
func (p permuter) permutePlaces(head, size *big.Int, places []place, tweak string) {
	size = new(big.Int).Set(size)
	var radix, digit big.Int
	for _, place := range places {
		radix.SetInt64(int64(place.radix))
		size.Mul(size, &radix)
		head.Mul(head, &radix)
		head.Add(head, digit.SetInt64(int64(place.digit)))
	}
	p.permute(head, size, tweak)
	for i, place := range slices.Backward(places) {
		head.QuoRem(head, radix.SetInt64(int64(place.radix)), &digit)
		places[i].digit = int(digit.Int64())
	}
}

// band is the whole numbers from low to below high.
type band struct{ low, high *big.Int }

// cut returns the part of the band that has a number, where each of some limits begins a part.
func (b band) cut(n *big.Int, limits []*big.Int) band {
	for _, limit := range limits {
		switch within := limit.Cmp(b.low) > 0 && limit.Cmp(b.high) < 0; {
		case within && limit.Cmp(n) <= 0:
			b.low = limit
		case within:
			b.high = limit
		}
	}
	return b
}

// within permutes a number in its band, together with some further digits.
func (p permuter) within(b band, n *big.Int, places []place, tweak string) {
	n.Sub(n, b.low)
	p.permutePlaces(n, new(big.Int).Sub(b.high, b.low), places, tweak+b.low.String())
	n.Add(n, b.low)
}

// between permutes the numbers from low to below high.
func (p permuter) between(low, high, n int, tweak string) int {
	x := big.NewInt(int64(n))
	p.within(band{big.NewInt(int64(low)), big.NewInt(int64(high))}, x, nil, tweak)
	return int(x.Int64())
}
