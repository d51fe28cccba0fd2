// Graphs, which the runtime turns into command buffers.
#include "cases.hpp"

namespace ext = sycl::ext::oneapi::experimental;
using after = ext::property::node::depends_on;
using sycl::property::queue::in_order;

static auto step(int *values, int factor, int addend) {
  return [=](sycl::handler &h) {
    h.parallel_for(64, [=](sycl::id<1> i) { values[i] = values[i] * factor + addend; });
  };
}

CASE(the_device_supports_graphs) {
  CHECK(q.get_device().has(sycl::aspect::ext_oneapi_graph));
}

CASE(a_diamond_runs_again_and_again) {
  Usm a{q, 64}, b{q, 64}, sum{q, 64};
  ext::command_graph graph{q.get_context(), q.get_device()};
  auto top = graph.add(step(a.p, 1, 1));
  auto copied = graph.add([&](sycl::handler &h) { h.copy(a.p, b.p, 64); }, {after{top}});
  auto left = graph.add(step(a.p, 2, 0), {after{copied}});
  auto right = graph.add(step(b.p, 3, 0), {after{copied}});
  graph.add(
      [&](sycl::handler &h) {
        h.parallel_for(64, [a = a.p, b = b.p, sum = sum.p](sycl::id<1> i) { sum[i] += a[i] + b[i]; });
      },
      {after{left, right}});
  auto runnable = graph.finalize();
  CHECK_EQ(a[0], 0);
  sycl::event last;
  for (int round = 0; round < 3; ++round) last = q.ext_oneapi_graph(runnable, last);
  last.wait();
  CHECK_EACH(sum, 64, 5 * (1 + 3 + 7));
}

#if __LIBSYCL_MAJOR_VERSION >= 8
CASE(a_finalised_graph_takes_new_arguments_and_ranges) {
  Usm a{q, 64}, b{q, 64};
  ext::command_graph graph{q.get_context(), q.get_device()}, other{q.get_context(), q.get_device()};
  auto node = graph.add(step(a.p, 10, 1));
  auto runnable = graph.finalize(ext::property::graph::updatable{});
  q.ext_oneapi_graph(runnable);
  node.update_range(sycl::range<1>{32});
  runnable.update(node);
  q.ext_oneapi_graph(runnable).wait();
  CHECK_EACH(a, 64, i < 32 ? 11 : 1);

  other.add(step(b.p, 10, 7));
  runnable.update(other);
  q.ext_oneapi_graph(runnable).wait();
  CHECK_EACH(b, 64, 7);
  CHECK_EQ(a[0], 11);
}

CASE(the_device_is_no_composite) {
  CHECK(!q.get_device().has(sycl::aspect::ext_oneapi_is_composite));
  CHECK(q.get_device().get_info<ext::info::device::component_devices>().empty());
}
#endif

CASE(a_recording_keeps_its_place_in_an_in_order_queue) {
  auto ordered = sibling(q, in_order{});
  Usm values{q, 64};
  ext::command_graph graph{q.get_context(), q.get_device()};
  graph.begin_recording(ordered);
  ordered.submit(step(values.p, 10, 2));
  ordered.submit(step(values.p, 10, 3));
  ordered.memset(values.p + 60, 0, 4 * sizeof(int));
  graph.end_recording();
  auto runnable = graph.finalize();
  ordered.submit(step(values.p, 10, 1));
  ordered.ext_oneapi_graph(runnable);
  ordered.submit(step(values.p, 10, 4));
  ordered.ext_oneapi_graph(runnable);
  ordered.wait();
  CHECK_EACH(values, 64, i < 60 ? 123423 : 0);
}

CASE(buffers_are_filled_copied_and_read) {
  const sycl::range<2> shape{8, 8}, box{2, 3};
  sycl::buffer<int, 2> source{shape}, target{shape};
  std::vector<int> got(64);
  const auto patch = counting(box.size());
  ext::command_graph graph{q.get_context(), q.get_device(),
                           {ext::property::graph::assume_buffer_outlives_graph{}}};
  graph.begin_recording(q);
  q.submit([&](sycl::handler &h) { h.fill(sycl::accessor{source, h, sycl::write_only}, 9); });
  q.submit([&](sycl::handler &h) {
    // libsycl 2025.3 adds no dependency from earlier nodes to a node that only writes.
    h.copy(patch.data(), sycl::accessor{source, h, box, sycl::id<2>{1, 2}, sycl::read_write});
  });
  q.submit([&](sycl::handler &h) {
    h.copy(sycl::accessor{source, h, sycl::read_only}, sycl::accessor{target, h, sycl::write_only});
  });
  q.submit([&](sycl::handler &h) {
    sycl::accessor values{target, h};
    h.parallel_for(shape, [=](sycl::id<2> i) { values[i] += 100; });
  });
  q.submit([&](sycl::handler &h) { h.copy(sycl::accessor{target, h, sycl::read_only}, got.data()); });
  graph.end_recording();
  q.ext_oneapi_graph(graph.finalize()).wait();
  for (int y = 0; y < 8; ++y)
    for (int x = 0; x < 8; ++x) {
      const bool patched = y >= 1 && y < 3 && x >= 2 && x < 5;
      CHECK_EQ(got[y * 8 + x], 100 + (patched ? (y - 1) * 3 + x - 2 : 9));
    }
}

CASE(a_graph_may_be_dropped_while_it_runs) {
  Usm value{q, 1};
  {
    ext::command_graph graph{q.get_context(), q.get_device()};
    auto hint = graph.add([&](sycl::handler &h) { h.prefetch(value.p, sizeof(int)); });
    graph.add([&](sycl::handler &h) { h.single_task([p = value.p] { *p = 5 + dawdle(*p, 10'000'000); }); },
              {after{hint}});
    q.ext_oneapi_graph(graph.finalize());
  }
  CHECK_EQ(value.read()[0], 5);
}
