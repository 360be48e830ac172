package crash

import "testing"

func BenchmarkFine(b *testing.B) {
	for i := 0; i < b.N; i++ {
	}
}

func BenchmarkWrong(b *testing.B) { b.Fatal("no fixture") }

func BenchmarkPanic(b *testing.B) { panic("out of stock") }
