// What plan.py packs for the driver. Every field is eight bytes, and dimension 0 is the innermost.
// It follows vectors.h.

// Input k's element (r, c) is at rows[k] + r * steps[k] bytes + (c & masks[k]) elements. `in_place`
// is -1 if an output overwrites an input, and otherwise 0.
using Body = void (*)(char** rows, const int64* steps, const int64* masks, int64 height,
                      int64 width, int64 in_place);

constexpr int64 kScratch = -1;

struct Operand {
  int64 tensor;  // An index into the call's tensors, or kScratch.
  int64 offset, item_size;
  int64 strides[];  // In bytes: along the loop's dimensions, and then from block to block.
};

struct Loop;

// A reduction of columns keeps running totals for each thread, which are `apart` doubles apart.
struct Reducer {
  void (*rows)(const Loop&, char* const* origins);
  void (*start_columns)(const Loop&, double* totals);
  void (*columns)(const Loop&, char* const* origins, double* totals);
  void (*finish_columns)(const Loop&, char* result, const double* totals, int64 apart,
                         int64 threads);
};

// The work of one loop on one block of rows. A reduction's sizes are its columns and rows.
struct Loop {
  Body body;  // One of these two is null.
  const Reducer* reducer;
  int64 lanes, threaded, in_place;
  int64 totals;    // For a reduction of columns, where its running totals are in scratch; or -1.
  double divisor;  // Of a reduction's result.
  int64 inputs, operands, rank, block_rank;
  int64 sizes[];  // At least two; the operands follow, inputs first.

  const Operand& operand(int64 k) const {
    const int64 words = sizeof(Operand) / 8 + rank + block_rank;
    return *reinterpret_cast<const Operand*>(sizes + rank + k * words);
  }
  const Loop* next() const { return reinterpret_cast<const Loop*>(&operand(operands)); }
};

// Loops that all run on one block of rows before any goes on to the next block.
struct Stage {
  int64 words;       // Its own length, with its loops.
  int64 last_block;  // Where the loops for the last block along dimension 0 start, in words.
  int64 threaded, scratch_bytes, loops, rank;
  int64 blocks[];  // How many there are along each dimension; the loops follow.

  const Loop* first_loop(bool is_last) const {
    return reinterpret_cast<const Loop*>(is_last ? &words + last_block : blocks + rank);
  }
};
