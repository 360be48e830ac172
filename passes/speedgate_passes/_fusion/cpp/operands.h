// The tensors that routines/native.py packs. It follows vectors.h.

// Strides count elements. A null `data` stands for an optional operand that was not given.
struct Matrix {
  float* data;
  int64 row, column;

  Matrix from(int64 r, int64 c) const {
    return {data ? data + r * row + c * column : nullptr, row, column};
  }
  Matrix transposed() const { return {data, column, row}; }
  float& operator()(int64 r, int64 c) const { return data[r * row + c * column]; }
};

// A tensor of up to four dimensions. The strides of those that it lacks, the first ones, are 0.
struct Batch {
  float* data;
  int64 outer, inner, row, column;

  Matrix operator()(int64 i, int64 j) const {
    return {data ? data + i * outer + j * inner : nullptr, row, column};
  }
};
