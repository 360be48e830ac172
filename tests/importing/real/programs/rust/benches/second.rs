#![feature(test)]
extern crate test;

#[bench]
fn total(b: &mut test::Bencher) {
    b.iter(|| shop::total(10_000));
}
