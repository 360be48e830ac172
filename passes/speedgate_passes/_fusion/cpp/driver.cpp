// Runs a plan on torch's threads. All kernels share it. It follows the headers that launch.py
// lists.

// Filled in by the loader, as in threads.h.
extern "C" {
int (*import_madvise)(void*, __SIZE_TYPE__, int);
}

namespace {

void run_block(const Stage& stage, char* const* tensors, int64 block, char* scratch, int threads) {
  int64 index[stage.rank];
  for (int64 d = 0; d < stage.rank; block /= stage.blocks[d++]) index[d] = block % stage.blocks[d];
  const Loop* loop = stage.first_loop(index[0] == stage.blocks[0] - 1);
  for (int64 n = 0; n < stage.loops; ++n, loop = loop->next()) {
    char* buffer[loop->operands];
    char** origins = buffer;
    for (int64 k = 0; k < loop->operands; ++k) {
      const Operand& operand = loop->operand(k);
      char* origin = operand.tensor == kScratch ? scratch : tensors[operand.tensor];
      for (int64 d = 0; d < stage.rank; ++d) origin += index[d] * operand.strides[loop->rank + d];
      origins[k] = origin + operand.offset;
    }
    if (loop->body) {
      in_parallel(loop->threaded ? threads : 1,
                  [&](int64 thread, int64 team) { run_tiles(*loop, origins, thread, team); });
    } else if (loop->totals < 0) {
      loop->reducer->rows(*loop, origins);
    } else {
      loop->reducer->columns(*loop, origins, reinterpret_cast<double*>(scratch + loop->totals));
    }
  }
}

// Calls use(loop, the first thread's totals) for each reduction of columns.
template <class Use>
void each_column_reduction(const Stage& stage, char* scratch, Use use) {
  const Loop* loop = stage.first_loop(false);
  for (int64 n = 0; n < stage.loops; ++n, loop = loop->next()) {
    if (loop->totals >= 0) use(*loop, reinterpret_cast<double*>(scratch + loop->totals));
  }
}

bool run_stage(const Stage& stage, char* const* tensors, int threads) {
  int64 blocks = 1;
  for (int64 d = 0; d < stage.rank; ++d) blocks *= stage.blocks[d];
  // With too few blocks to go round, the threads share each large pointwise loop instead.
  const bool few = blocks < threads && (blocks == 1 || stage.first_loop(false)->threaded);
  const int team = stage.threaded && !few ? threads : 1;
  void* memory = stage.scratch_bytes ? __builtin_malloc(team * stage.scratch_bytes + 64) : nullptr;
  if (stage.scratch_bytes && !memory) return false;
  char* scratch = reinterpret_cast<char*>((reinterpret_cast<int64>(memory) + 63) & -64);
  const int64 apart = stage.scratch_bytes / 8;
  each_column_reduction(stage, scratch, [&](const Loop& loop, double* totals) {
    for (int64 t = 0; t < team; ++t) loop.reducer->start_columns(loop, totals + t * apart);
  });
  in_parallel(team, [&](int64 thread, int64 size) {
    for (int64 block = blocks * thread / size; block < blocks * (thread + 1) / size; ++block) {
      run_block(stage, tensors, block, scratch + thread * stage.scratch_bytes, few ? threads : 1);
    }
  });
  each_column_reduction(stage, scratch, [&](const Loop& loop, double* totals) {
    loop.reducer->finish_columns(loop, tensors[loop.operand(loop.inputs).tensor], totals, apart,
                                 team);
  });
  __builtin_free(memory);
  return true;
}

// malloc maps a block of 32 MiB or more afresh each time, and faulting it in 4 KiB at a time costs
// more than the loop that fills it.
void prefer_huge_pages([[maybe_unused]] char* data, [[maybe_unused]] int64 bytes) {
#ifdef __linux__
  constexpr int64 kHugePage = 2 << 20, kAdvice = 14;  // MADV_HUGEPAGE
  if (!import_madvise || bytes < 16 * kHugePage) return;
  const auto start = reinterpret_cast<int64>(data);
  const int64 first = (start + kHugePage - 1) / kHugePage * kHugePage;
  import_madvise(reinterpret_cast<void*>(first), (start + bytes) / kHugePage * kHugePage - first,
                 kAdvice);
#endif
}

}  // namespace

// `plan` holds the number of tensors, the bytes of each (0 unless it is new), the number of stages,
// and each Stage. It returns 0, or 1 if there is no memory for scratch.
extern "C" int run(const int64* plan, char* const* tensors, int threads) {
  for (int64 k = 0, count = *plan++; k < count; ++k) prefer_huge_pages(tensors[k], *plan++);
  for (int64 stages = *plan++; stages > 0; --stages) {
    const Stage& stage = *reinterpret_cast<const Stage*>(plan);
    if (!run_stage(stage, tensors, threads)) return 1;
    plan += stage.words;
  }
  return 0;
}
