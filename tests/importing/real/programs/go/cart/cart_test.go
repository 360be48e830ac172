package cart

import (
	"fmt"
	"log"
	"math"
	"testing"
)

var kept []byte

func fill(b *testing.B, size int) {
	for i := 0; i < b.N; i++ {
		kept = make([]byte, size)
	}
}

func BenchmarkFill(b *testing.B) {
	b.Run("n=64", func(b *testing.B) { fill(b, 64) })
	b.Run("Put-16", func(b *testing.B) { fill(b, 16) })
}

// It prints what looks like a setting, a panic and progress, and then works.
func BenchmarkLoud(b *testing.B) {
	fmt.Printf("starting\nport: %d\n", 40000+b.N)
	fmt.Println("panic: recovered, and carrying on")
	log.Print("ready")
	fmt.Print("...")
	fill(b, 32)
}

func BenchmarkRatio(b *testing.B) {
	fill(b, 8)
	b.ReportMetric(math.Inf(1), "hits/miss")
}

func BenchmarkRare(b *testing.B) { b.Skip("no device") }
