pub fn total(n: u64) -> u64 {
    (0..n).map(std::hint::black_box).sum()
}
