package scramble

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/big"
	"math/rand/v2"
	"testing"
)

// byTheBook is FF1 in any radix, step by step as the standard has it. NIST's samples have none in radix 2.
func byTheBook(block cipher.Block, radix int, tweak []byte, x string) string {
	n, u := len(x), len(x)/2
	power := func(m int) *big.Int { return new(big.Int).Exp(big.NewInt(int64(radix)), big.NewInt(int64(m)), nil) }
	left, _ := new(big.Int).SetString(x[:u], radix)
	right, _ := new(big.Int).SetString(x[u:], radix)
	b := len(new(big.Int).Sub(power(n-u), one).Bytes())
	d := 4*((b+3)/4) + 4
	for i := range 10 {
		input := binary.BigEndian.AppendUint32([]byte{1, 2, 1, 0, 0, byte(radix), 10, byte(u)}, uint32(n))
		input = append(binary.BigEndian.AppendUint32(input, uint32(len(tweak))), tweak...)
		input = append(input, make([]byte, (-len(tweak)-b-1)&15)...)
		input = append(append(input, byte(i)), right.FillBytes(make([]byte, b))...)
		cipher.NewCBCEncrypter(block, make([]byte, 16)).CryptBlocks(input, input)
		s := input[len(input)-16:]
		for j := byte(1); len(s) < d; j++ {
			next := bytes.Clone(s[:16])
			next[15] ^= j
			block.Encrypt(next, next)
			s = append(s, next...)
		}
		left.Add(left, new(big.Int).SetBytes(s[:d]))
		left, right = right, left.Mod(left, power([]int{u, n - u}[i%2]))
	}
	return fmt.Sprintf("%0*s%0*s", u, left.Text(radix), n-u, right.Text(radix))
}

func TestTheCipherIsFF1(t *testing.T) {
	key, _ := hex.DecodeString("2B7E151628AED2A6ABF7158809CF4F3C")
	block, _ := aes.NewCipher(key)
	for _, sample := range []struct {
		radix               int
		tweak, clear, wants string
	}{
		{10, "", "0123456789", "2433477484"},
		{10, "9876543210", "0123456789", "6124200773"},
		{36, "7777pqrs777", "0123456789abcdefghi", "a9tv40mll9kdu509eum"},
	} {
		if got := byTheBook(block, sample.radix, []byte(sample.tweak), sample.clear); got != sample.wants {
			t.Fatalf("NIST's sample gives %s, want %s", got, sample.wants)
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for bits := 4; bits < 700; bits += 1 + bits/16 {
		x := new(big.Int)
		for i := range bits {
			x.SetBit(x, i, random.UintN(2))
		}
		tweak := bytes.Repeat([]byte{byte(bits)}, random.IntN(40))
		text := func() string { return fmt.Sprintf("%0*b", bits, x) }
		before, f := text(), newFF1(block, bits, tweak)
		f.crypt(x, false)
		if want := byTheBook(block, 2, tweak, before); text() != want {
			t.Fatalf("%s gives %s, want %s", before, text(), want)
		}
		f.crypt(x, true)
		if text() != before {
			t.Fatalf("%s comes back as %s", before, text())
		}
	}
}
