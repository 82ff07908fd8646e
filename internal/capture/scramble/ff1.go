package scramble

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/subtle"
	"encoding/binary"
	"math/big"
)

const ff1Rounds = 10

// ff1 is the cipher FF1 of NIST SP 800-38G in radix 2, for one length and tweak. It is not safe for concurrent use.
type ff1 struct {
	block cipher.Block
	// The first half has u bits and the second v. A half takes b bytes, and a round's function yields d.
	u, v, b, d int
	// prefix is the CBC-MAC of the blocks that every round shares, and tail is the rest of a round's input.
	prefix [aes.BlockSize]byte
	tail   []byte

	stream []byte
	y      big.Int
}

func newFF1(block cipher.Block, bits int, tweak []byte) *ff1 {
	f := &ff1{block: block, u: bits / 2, v: bits - bits/2}
	f.b = (f.v + 7) / 8
	f.d = (f.b+3)/4*4 + 4
	f.stream = make([]byte, wholeBlocks(f.d))

	input := make([]byte, aes.BlockSize+wholeBlocks(len(tweak)+1+f.b))
	copy(input, []byte{1, 2, 1, 0, 0, 2, ff1Rounds, byte(f.u)})
	binary.BigEndian.PutUint32(input[8:], uint32(bits))
	binary.BigEndian.PutUint32(input[12:], uint32(len(tweak)))
	copy(input[aes.BlockSize:], tweak)
	shared := len(input) - wholeBlocks(1+f.b)
	f.absorb(f.prefix[:], input[:shared])
	f.tail = input[shared:]
	return f
}

func wholeBlocks(bytes int) int { return (bytes + aes.BlockSize - 1) / aes.BlockSize * aes.BlockSize }

// absorb takes a CBC-MAC over some more blocks.
func (f *ff1) absorb(mac, blocks []byte) {
	for ; len(blocks) > 0; blocks = blocks[aes.BlockSize:] {
		subtle.XORBytes(mac, mac, blocks[:aes.BlockSize])
		f.block.Encrypt(mac, mac)
	}
}

// round is the pseudorandom number that one round derives from a half. It holds until the next call.
func (f *ff1) round(i int, half *big.Int) *big.Int {
	number := len(f.tail) - f.b
	f.tail[number-1] = byte(i)
	half.FillBytes(f.tail[number:])
	mac := f.stream[:aes.BlockSize]
	copy(mac, f.prefix[:])
	f.absorb(mac, f.tail)
	for j := 1; j*aes.BlockSize < f.d; j++ {
		next := f.stream[j*aes.BlockSize:][:aes.BlockSize]
		clear(next)
		binary.BigEndian.PutUint64(next[8:], uint64(j))
		f.absorb(next, mac)
	}
	return f.y.SetBytes(f.stream[:f.d])
}

// crypt encrypts a number in place, or decrypts it.
func (f *ff1) crypt(x *big.Int, decrypt bool) {
	masks := [2]*big.Int{lowBits(f.u), lowBits(f.v)}
	a, b := new(big.Int).Rsh(x, uint(f.v)), new(big.Int).And(x, masks[1])
	for i := range ff1Rounds {
		if decrypt {
			i = ff1Rounds - 1 - i
			b.And(b.Sub(b, f.round(i, a)), masks[i%2])
		} else {
			a.And(a.Add(a, f.round(i, b)), masks[i%2])
		}
		a, b = b, a
	}
	x.Or(x.Lsh(a, uint(f.v)), b)
}

func lowBits(n int) *big.Int {
	mask := new(big.Int).Lsh(one, uint(n))
	return mask.Sub(mask, one)
}
