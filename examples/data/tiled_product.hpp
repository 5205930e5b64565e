#pragma once

#include <smlease/smlease.hpp>

using Input = smlease::MatrixView<const float>;
using Output = smlease::MatrixView<float>;

void multiply_on_cuda(smlease::CudaTask& t, Input a, Input b, Output c);
