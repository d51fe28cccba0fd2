// Unified shared memory: its three kinds, copies, fills, hints and limits.
#include "cases.hpp"

using sycl::usm::alloc;
constexpr alloc kinds[] = {alloc::host, alloc::device, alloc::shared};

CASE(each_kind_is_usable_and_knows_itself) {
  for (alloc kind : kinds) {
    Usm values{q, 1000, kind};
    q.parallel_for(1000, [p = values.p](sycl::id<1> i) { p[i] = 3 * i[0]; });
    const auto got = values.read();
    CHECK_EACH(got, 1000, 3 * i);
    CHECK(sycl::get_pointer_type(values.p + 999, q.get_context()) == kind);
    CHECK(sycl::get_pointer_device(values.p, q.get_context()) == q.get_device());
  }
  int plain = 0;
  CHECK(sycl::get_pointer_type(&plain, q.get_context()) == alloc::unknown);
}

CASE(alignment_is_kept) {
  for (alloc kind : kinds)
    for (size_t alignment : {8, 64, 128, 4096, 65536}) {
      void *blocks[3];
      for (void *&block : blocks) {
        block = sycl::aligned_alloc(alignment, 24, q, kind);
        CHECK(block);
        CHECK_EQ(reinterpret_cast<uintptr_t>(block) % alignment, 0);
      }
      for (void *block : blocks) sycl::free(block, q);
    }
}

CASE(small_blocks_do_not_overlap) {
  for (alloc kind : kinds) {
    std::vector<unsigned char *> blocks(200);
    auto size = [](int block) { return size_t(1 + block * 37 % 1500); };
    auto make = [&](int block) {
      blocks[block] = sycl::malloc<unsigned char>(size(block), q, kind);
      q.memset(blocks[block], block, size(block));
    };
    for (int block = 0; block < 200; ++block) make(block);
    q.wait();
    for (int block = 0; block < 200; block += 3) sycl::free(blocks[block], q);
    for (int block = 198; block >= 0; block -= 3) make(block);
    q.wait();
    for (int block = 0; block < 200; ++block) {
      std::vector<unsigned char> got(size(block));
      q.copy(blocks[block], got.data(), got.size()).wait();
      CHECK_EACH(got, got.size(), block);
      sycl::free(blocks[block], q);
    }
  }
}

CASE(a_block_freed_under_a_kernel_is_not_handed_out_again) {
  Usm result{q, 1};
  int *doomed = sycl::malloc_device<int>(16, q);
  q.fill(doomed, 41, 16).wait();
  q.single_task([=, out = result.p] { *out = doomed[dawdle(*doomed - 41, 20'000'000)] + 1; });
  sycl::free(doomed, q);
  Usm next{sibling(q), 16, alloc::device};
  CHECK_EQ(result.read()[0], 42);
}

CASE(copies_between_every_two_kinds) {
  const auto data = counting(5000);
  for (alloc from : kinds)
    for (alloc to : kinds) {
      Usm source{q, 5000, from}, target{q, 5000, to};
      q.copy(source.p + 1, target.p + 2, 4990, q.copy(data.data(), source.p, 5000));
      const auto got = target.read();
      CHECK_EACH(got, 5000, i >= 2 && i < 4992 ? i - 1 : 0);
    }
}

template <int Size> void fill_part(sycl::queue &q, alloc kind) {
  using Pattern = std::array<unsigned char, Size>;
  Pattern pattern;
  std::iota(pattern.begin(), pattern.end(), 1);
  Usm<Pattern> values{q, 20, kind};
  q.fill(values.p + 1, pattern, 17);
  const auto got = values.read();
  for (int i = 0; i < 20; ++i) CHECK(got[i] == (i >= 1 && i < 18 ? pattern : Pattern{}));
}

CASE(fills_with_patterns_of_any_size) {
  for (alloc kind : kinds) {
    fill_part<1>(q, kind);
    fill_part<4>(q, kind);
    fill_part<7>(q, kind);
    fill_part<200>(q, kind);
  }
}

CASE(copies_and_fills_in_two_dimensions) {
  const auto data = counting(11 * 6);
  for (alloc kind : kinds) {
    Usm grid{q, 9 * 6, kind};
    q.ext_oneapi_fill2d(grid.p, 9, -7, 8, 5).wait();
    q.ext_oneapi_copy2d(data.data(), 11, grid.p, 9, 4, 3).wait();
    q.ext_oneapi_memset2d(grid.p, 9 * sizeof(int), 0xff, sizeof(int), 2).wait();
    std::vector<int> got(10 * 6, 99);
    q.ext_oneapi_copy2d(grid.p, 9, got.data(), 10, 9, 6).wait();
    for (int y = 0; y < 6; ++y)
      for (int x = 0; x < 10; ++x) {
        int want = x == 9 ? 99 : 0;
        if (x < 8 && y < 5) want = -7;
        if (x < 4 && y < 3) want = y * 11 + x;
        if (x < 1 && y < 2) want = -1;
        CHECK_EQ(got[y * 10 + x], want);
      }
  }
}

CASE(prefetch_and_advice_keep_their_place_in_a_chain) {
  Usm values{q, 4096};
  auto last = q.single_task([p = values.p] { p[7] = 20 + dawdle(*p, 5'000'000); });
  last = q.prefetch(values.p, 4096 * sizeof(int), last);
  for (int advice : {0, 1, 2, 3}) // What each number means is up to the backend.
    last = q.mem_advise(values.p, 4096 * sizeof(int), advice, last);
  q.single_task(last, [p = values.p] { p[8] = p[7] + 1; }).wait();
  CHECK_EQ(values[8], 21);
}

CASE(host_memory_prepared_for_copies) {
  namespace ext = sycl::ext::oneapi::experimental;
  auto data = counting(100'000);
  ext::prepare_for_device_copy(data.data(), data.size() * sizeof(int), q);
  Usm values{q, data.size(), alloc::device};
  q.copy(data.data(), values.p, data.size()).wait();
  q.copy(values.p + 1, data.data(), data.size() - 1).wait();
  ext::release_from_device_copy(data.data(), q);
  CHECK_EACH(data, data.size() - 1, i + 1);
  CHECK(sycl::get_pointer_type(data.data(), q.get_context()) == alloc::unknown);
}

CASE(an_impossible_allocation_gives_null) {
  for (alloc kind : kinds) CHECK(!sycl::malloc(size_t(1) << 60, q, kind));
}

CASE(an_allocation_of_over_four_gigabytes) {
  const size_t size = (size_t(4) << 30) + 4096;
  char *block = sycl::malloc_device<char>(size, q);
  // A product whose kernels address a buffer with 32 bits refuses it, and says so in its limit.
  const bool is_over_limit = size > q.get_device().get_info<sycl::info::device::max_mem_alloc_size>();
  if (!block && is_over_limit && std::getenv("ZEPI_PROFILE")) return;
  CHECK(block);
  char last = 0;
  q.copy(block + size - 1, &last, 1, q.single_task([=] { block[size - 1] = 77; })).wait();
  CHECK_EQ(last, 77);
  sycl::free(block, q);
}

CASE(free_memory_falls_with_an_allocation) {
  const auto device = q.get_device();
  CHECK(device.has(sycl::aspect::ext_intel_free_memory));
  const auto total = device.get_info<sycl::info::device::global_mem_size>();
  const size_t size = 512 << 20;
  void *block = sycl::malloc_device(size, q);
  const auto left = device.get_info<sycl::ext::intel::info::device::free_memory>();
  sycl::free(block, q);
  CHECK(left > 0 && left <= total - size);
}
