use criterion::{criterion_group, criterion_main, BenchmarkId, Criterion, Throughput};

fn sums(c: &mut Criterion) {
    c.bench_function("a total with a very long name", |b| b.iter(|| shop::total(100)));
    let mut group = c.benchmark_group("sizes");
    group.throughput(Throughput::Elements(10));
    group.bench_function(BenchmarkId::new("total", 10), |b| b.iter(|| shop::total(10)));
    group.finish();
}

criterion_group!(benches, sums);
criterion_main!(benches);
