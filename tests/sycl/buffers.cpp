// Buffers: host pointers, sub-buffers, mapping, and copies and fills of parts.
#include "cases.hpp"

using sycl::id;
using sycl::range;

static void add(sycl::queue &q, sycl::buffer<int> &buffer, int amount) {
  q.submit([&](sycl::handler &h) {
    sycl::accessor values{buffer, h};
    h.parallel_for(buffer.get_range(), [=](id<1> i) { values[i] += amount; });
  });
}

CASE(host_data_is_written_back) {
  auto data = counting(1000);
  {
    sycl::buffer buffer{data};
    add(q, buffer, 5);
  }
  CHECK_EACH(data, 1000, i + 5);
}

CASE(a_host_pointer_is_used_whatever_its_alignment) {
  for (int skew : {0, 1}) {
    alignas(4096) static int data[2049];
    std::iota(data, data + 2049, 0);
    {
      sycl::buffer buffer{data + skew, range<1>{2048}, {sycl::property::buffer::use_host_ptr{}}};
      add(q, buffer, 3);
      sycl::host_accessor seen{buffer};
      CHECK(&seen[0] == data + skew);
      CHECK_EACH(seen, 2048, i + skew + 3);
    }
    CHECK_EQ(data[skew ? 0 : 2048], skew ? 0 : 2048);
  }
}

CASE(constant_host_data_stays_as_it_was) {
  const auto data = counting(300);
  sycl::buffer<int> buffer{data.data(), range<1>{300}};
  add(q, buffer, 9);
  sycl::host_accessor seen{buffer, sycl::read_only};
  CHECK_EACH(seen, 300, i + 9);
  CHECK_EACH(data, 300, i);
}

CASE(pinned_host_memory) {
  sycl::buffer<int> buffer{range<1>{500},
                           {sycl::ext::oneapi::property::buffer::use_pinned_host_memory{}}};
  {
    sycl::host_accessor first{buffer, sycl::write_only};
    std::iota(first.begin(), first.end(), 0);
  }
  add(q, buffer, 2);
  sycl::host_accessor seen{buffer};
  CHECK_EACH(seen, 500, i + 2);
}

CASE(host_and_device_take_turns) {
  auto data = counting(256);
  sycl::buffer buffer{data};
  for (int round = 1; round <= 4; ++round) {
    add(q, buffer, 1);
    sycl::host_accessor part{buffer, range<1>{16}, id<1>{32}};
    CHECK_EACH(part, 16, 32 + i + round + 100 * (round - 1));
    for (int &value : part) value += 100;
  }
  sycl::host_accessor seen{buffer, sycl::read_only};
  CHECK_EACH(seen, 256, i + 4 + (i >= 32 && i < 48 ? 400 : 0));
}

CASE(sub_buffers_share_their_parents_memory) {
  const int part = q.get_device().get_info<sycl::info::device::mem_base_addr_align>();
  auto data = counting(4 * part);
  {
    sycl::buffer whole{data};
    sycl::buffer<int> second{whole, id<1>(part), range<1>(part)};
    sycl::buffer<int> fourth{whole, id<1>(3 * part), range<1>(part)};
    add(q, second, 10);
    add(q, whole, 1);
    add(q, fourth, 30);
    sycl::host_accessor seen{second, sycl::read_only};
    CHECK_EACH(seen, part, part + i + 11);
  }
  const int added[4] = {1, 11, 1, 31};
  CHECK_EACH(data, 4 * part, i + added[i / part]);
}

CASE(a_buffer_follows_its_work_into_another_context) {
  sycl::queue other{sycl::context{q.get_device()}, q.get_device()};
  auto data = counting(100);
  {
    sycl::buffer buffer{data};
    add(q, buffer, 1);
    add(other, buffer, 10);
    add(q, buffer, 100);
  }
  CHECK_EACH(data, 100, i + 111);
}

// Reads a box out of one buffer, writes it to a second and copies it to a third.
template <int N>
void move_box(sycl::queue &q, range<N> shape, range<N> box, id<N> from, id<N> to) {
  auto source = counting(shape.size());
  std::vector<int> packed(box.size()), written(shape.size(), -1), copied = written;
  {
    sycl::buffer a{source.data(), shape}, b{written.data(), shape}, c{copied.data(), shape};
    q.submit([&](sycl::handler &h) {
       h.copy(sycl::accessor{a, h, box, from, sycl::read_only}, packed.data());
     }).wait();
    q.submit([&](sycl::handler &h) {
      h.copy(packed.data(), sycl::accessor{b, h, box, to, sycl::write_only});
    });
    q.submit([&](sycl::handler &h) {
      h.copy(sycl::accessor{a, h, box, from, sycl::read_only},
             sycl::accessor{c, h, box, to, sycl::write_only});
    });
  }
  std::vector<int> want(shape.size(), -1);
  for (size_t k = 0; k < box.size(); ++k) {
    size_t origin = 0, target = 0, inner = box.size();
    for (int d = 0; d < N; ++d) {
      inner /= box[d];
      origin = origin * shape[d] + from[d] + k / inner % box[d];
      target = target * shape[d] + to[d] + k / inner % box[d];
    }
    CHECK_EQ(packed[k], origin);
    want[target] = origin;
  }
  CHECK_EACH(written, shape.size(), want[i]);
  CHECK_EACH(copied, shape.size(), want[i]);
}

CASE(ranged_copies_in_one_dimension) { move_box<1>(q, {50}, {7}, {3}, {40}); }
CASE(ranged_copies_in_two_dimensions) { move_box<2>(q, {9, 13}, {4, 5}, {1, 2}, {5, 7}); }
CASE(ranged_copies_in_three_dimensions) {
  move_box<3>(q, {5, 7, 11}, {2, 3, 4}, {1, 2, 3}, {3, 0, 6});
}

template <int Size> void fill_part(sycl::queue &q) {
  using Pattern = std::array<unsigned char, Size>;
  Pattern pattern;
  std::iota(pattern.begin(), pattern.end(), 1);
  std::vector<Pattern> data(37);
  {
    sycl::buffer buffer{data};
    q.submit([&](sycl::handler &h) {
      h.fill(sycl::accessor{buffer, h, range<1>{30}, id<1>{3}, sycl::write_only}, pattern);
    });
  }
  for (int i = 0; i < 37; ++i) CHECK(data[i] == (i >= 3 && i < 33 ? pattern : Pattern{}));
}

CASE(fills_with_patterns_of_any_size) {
  fill_part<1>(q);
  fill_part<3>(q);
  fill_part<8>(q);
  fill_part<20>(q);
  fill_part<128>(q);
  fill_part<300>(q);
}

CASE(update_host_brings_the_data_back_early) {
  auto data = counting(64);
  sycl::buffer buffer{data};
  add(q, buffer, 7);
  q.submit([&](sycl::handler &h) { h.update_host(sycl::accessor{buffer, h}); }).wait();
  CHECK_EACH(data, 64, i + 7);
}
