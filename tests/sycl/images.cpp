// Images and samplers. DPC++ 2024.2 runs only their SYCL 1.2.1 form on a device.
#pragma clang diagnostic ignored "-Wdeprecated-declarations"
#include "cases.hpp"

using sycl::float4;
using sycl::int4;
constexpr auto reading = sycl::access::mode::read, writing = sycl::access::mode::write;
constexpr auto rgba = sycl::image_channel_order::rgba;

// Some products have none. With no profile, zepi's driver does.
static bool lacks_images(const sycl::queue &q) {
  const bool lacks = !q.get_device().has(sycl::aspect::ext_intel_legacy_image);
  CHECK(!lacks || std::getenv("ZEPI_PROFILE"));
  if (lacks) std::printf("skipped: the device has no images\n");
  return lacks;
}

// Copies an image of whole numbers on the device, adding each pixel's position to it.
template <int N> void shift(sycl::queue &q, sycl::range<N> shape) {
  if (lacks_images(q)) return;
  std::vector<int4> in(shape.size()), out(shape.size(), int4{0});
  for (int i = 0; i < int(in.size()); ++i) in[i] = {i, 2 * i, -i, 7};
  {
    const auto type = sycl::image_channel_type::signed_int32;
    sycl::image<N> source{in.data(), rgba, type, shape}, target{out.data(), rgba, type, shape};
    q.submit([&](sycl::handler &h) {
      auto from = source.template get_access<int4, reading>(h);
      auto to = target.template get_access<int4, writing>(h);
      h.parallel_for(shape, [=](sycl::id<N> i) {
        const auto at = [&] {
          if constexpr (N == 1) return int(i[0]);
          else if constexpr (N == 2) return sycl::int2(i[0], i[1]);
          else return int4(i[0], i[1], i[2], 0);
        }();
        to.write(at, from.read(at) + int(i[0]));
      });
    });
  }
  for (int i = 0; i < int(in.size()); ++i)
    for (int channel = 0; channel < 4; ++channel)
      CHECK_EQ(out[i][channel], in[i][channel] + int(i % shape[0]));
}

CASE(an_image_of_one_dimension) { shift<1>(q, {33}); }
CASE(an_image_of_two_dimensions) { shift<2>(q, {12, 5}); }
CASE(an_image_of_three_dimensions) { shift<3>(q, {6, 4, 3}); }

// Samples a row of four pixels whose values are 10, 20, 30 and 40.
static float sample(sycl::queue &q, sycl::sampler sampler, float where) {
  float4 row[4] = {float4{10}, float4{20}, float4{30}, float4{40}};
  sycl::image<1> image{row, rgba, sycl::image_channel_type::fp32, sycl::range<1>{4}};
  Usm<float> result{q, 1};
  q.submit([&](sycl::handler &h) {
    auto pixels = image.get_access<float4, reading>(h);
    h.single_task([=, out = result.p] { *out = pixels.read(where, sampler).x(); });
  });
  return result.read()[0];
}

CASE(samplers_filter_and_address) {
  if (lacks_images(q)) return;
  using Address = sycl::addressing_mode;
  const auto pixels = sycl::coordinate_normalization_mode::unnormalized;
  const auto fraction = sycl::coordinate_normalization_mode::normalized;
  const auto nearest = sycl::filtering_mode::nearest, linear = sycl::filtering_mode::linear;
  CHECK_EQ(sample(q, {pixels, Address::none, nearest}, 1.9f), 20);
  CHECK_EQ(sample(q, {pixels, Address::clamp_to_edge, linear}, 2.0f), 25);
  CHECK_EQ(sample(q, {pixels, Address::clamp_to_edge, nearest}, 9.0f), 40);
  CHECK_EQ(sample(q, {pixels, Address::clamp, nearest}, 9.0f), 0);
  CHECK_EQ(sample(q, {fraction, Address::repeat, nearest}, 1.125f), 10);
  CHECK_EQ(sample(q, {fraction, Address::mirrored_repeat, nearest}, 1.125f), 40);
}

CASE(bytes_are_converted_and_follow_their_work_into_another_context) {
  if (lacks_images(q)) return;
  sycl::queue other{sycl::context{q.get_device()}, q.get_device()};
  std::vector<sycl::uchar4> bytes(8 * 2, sycl::uchar4{0});
  Usm<float> seen{other, 1};
  {
    const sycl::range<2> shape{8, 2};
    sycl::image<2> image{bytes.data(), rgba, sycl::image_channel_type::unorm_int8, shape};
    q.submit([&](sycl::handler &h) {
      auto pixels = image.get_access<float4, writing>(h);
      h.parallel_for(shape, [=](sycl::id<2> i) {
        pixels.write(sycl::int2(i[0], i[1]), float4{i[0] / 255.0f, i[1], 0, 1});
      });
    });
    other.submit([&](sycl::handler &h) {
      auto pixels = image.get_access<float4, reading>(h);
      h.single_task([=, out = seen.p] { *out = pixels.read(sycl::int2{3, 1}).y(); });
    });
#if __LIBSYCL_MAJOR_VERSION >= 8 // It would release the image before it sets it as the argument.
    other.wait();
#endif
  }
  CHECK_EQ(seen.read()[0], 1);
  for (int i = 0; i < 16; ++i) CHECK(bytes[i].x() == i % 8 && bytes[i].y() == i / 8 * 255);
}
