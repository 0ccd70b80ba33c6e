#include "train/data/image_folder.hpp"

#include <algorithm>
#include <atomic>
#include <future>

#include "core/message.hpp"
#include "core/numbers.hpp"
#include "core/usable_cores.hpp"
#include "io/image.hpp"

namespace approxnn {
namespace {

constexpr int kMaxFolderDepth = 16;
constexpr int64_t kLeastImagesPerThread = 64;

// What a folder holds, without the hidden things that file managers and archivers leave.
std::vector<std::string> entries_of(const Path& folder) {
  std::vector<std::string> names;
  std::error_code failure;
  for (const auto& entry : std::filesystem::directory_iterator(folder, failure))
    if (std::string name = entry.path().filename(); !name.starts_with('.') && name != "__MACOSX")
      names.push_back(std::move(name));
  if (failure) reject("{}: cannot be read as a folder: {}", folder.string(), failure.message());
  std::ranges::sort(names);
  return names;
}

std::vector<std::string> subfolders_of(const Path& folder) {
  std::vector<std::string> names = entries_of(folder);
  std::error_code unreadable;
  std::erase_if(names, [&](const auto& name) { return !is_directory(folder / name, unreadable); });
  if (names.empty())
    reject("{}: has no subfolders; put each class's images in one of its own", folder.string());
  if (std::ranges::count(names, "train") > 0 && std::ranges::count(names, "test") > 0)
    reject("{}: holds 'train' and 'test'; name the one of them whose subfolders are the classes",
           folder.string());
  return names;
}

void add_images(const Path& path, std::vector<std::string>& files, int depth = 0) {
  constexpr std::array kOtherImages = {".avif", ".bmp", ".gif",  ".heic", ".pgm",
                                       ".ppm",  ".tif", ".tiff", ".webp"};
  if (depth > kMaxFolderDepth)
    reject("{}: lies more than {} folders deep; does a link lead in a circle?", path.string(),
           kMaxFolderDepth);
  if (std::error_code unreadable; is_directory(path, unreadable))
    for (const std::string& name : entries_of(path)) add_images(path / name, files, depth + 1);
  else if (is_image(path))
    files.push_back(path);
  else if (std::ranges::count(kOtherImages, extension_of(path)) > 0)
    reject("{}: only PNG and JPEG images are read; convert it, or move it away", path.string());
}

// From [height, width, 1 or 3] to [channels, height, width]. Grey is ITU-R BT.601's luma.
void store_planes(const Array& image, int64_t channels, uint8_t* planes) {
  const int64_t stored = image.shape[2], pixels = image.size() / stored;
  const uint8_t* pixel = image.values<uint8_t>().data();
  for (int64_t i = 0; i < pixels; ++i, pixel += stored)
    if (stored > channels)
      planes[i] = (19595 * pixel[0] + 38470 * pixel[1] + 7471 * pixel[2] + 32768) >> 16;
    else
      for (int64_t channel = 0; channel < channels; ++channel)
        planes[channel * pixels + i] = pixel[stored == 1 ? 0 : channel];
}

// Each thread takes a run of the indices, so the failure that is thrown is that of the lowest.
void on_all_cores(int64_t count, const std::function<void(int64_t)>& work) {
  const int64_t threads =
      std::max<int64_t>(1, std::min<int64_t>(usable_cores(), count / kLeastImagesPerThread));
  std::vector<std::future<void>> runs(threads);
  for (int64_t thread = 0; thread < threads; ++thread)
    runs[thread] = std::async(
        thread == 0 ? std::launch::deferred : std::launch::async | std::launch::deferred,
        [=, &work] {
          for (int64_t i = count * thread / threads; i < count * (thread + 1) / threads; ++i)
            work(i);
        });
  for (std::future<void>& run : runs) run.get();
}

Samples decode_all(const std::vector<std::string>& files, const std::string& source,
                   const std::optional<Shape>& shape) {
  if (files.empty()) reject("{}: holds no PNG or JPEG images", source);
  const bool is_given = shape && shape->rank() == 3;
  const std::vector<int64_t> first = is_given ? std::vector{(*shape)[1], (*shape)[2], (*shape)[0]}
                                              : read_image(files[0], [](int64_t, int64_t) {}).shape;
  const int64_t height = first[0], width = first[1];
  if (is_given && first[2] != 1 && first[2] != 3)
    reject("{}: images have 1 or 3 channels, but data.shape is {}; give [channels, height, width]",
           source, to_string(*shape));
  const auto read = [&](const std::string& file) {
    return read_image(file, [&](int64_t rows, int64_t columns) {
      if (rows != height || columns != width)
        reject("{}: is {} pixels high and {} wide, but {} {} and {}; resize the images to one size",
               file, rows, columns, is_given ? "data.shape says" : files[0] + " has", height,
               width);
    });
  };
  read(files[0]);  // before memory is taken for a shape that may be wrong
  // Without a shape, images that start grey are read again if one of them has colour.
  for (int64_t channels = first[2];; channels = 3) {
    const std::vector<int64_t> extents = {std::ssize(files), channels, height, width};
    checked_bytes(source, Scalar::uint8, extents);
    Array images = Array::zeros(Scalar::uint8, extents);
    std::atomic<bool> needs_colour = false;
    on_all_cores(std::ssize(files), [&](int64_t i) {
      if (needs_colour) return;
      const Array image = read(files[i]);
      if (!is_given && image.shape[2] > channels) needs_colour = true;
      store_planes(image, channels, &images.values<uint8_t>()[i * channels * height * width]);
    });
    if (needs_colour) continue;
    // Flat where the shape has settled the order of the axes.
    if (is_given) images.shape = {std::ssize(files), shape->size()};
    return samples_from(std::move(images), source);
  }
}

}  // namespace

bool is_image(const Path& file) {
  const std::string extension = extension_of(file);
  return extension == ".png" || extension == ".jpg" || extension == ".jpeg";
}

std::vector<std::string> class_folders(const Path& folder) {
  std::vector<std::string> names = subfolders_of(folder);
  for (std::string& name : names) name = as_utf8(name);  // they are stored as JSON
  return names;
}

Samples load_class_folders(const Path& folder, const std::vector<std::string>& classes,
                           const std::optional<Shape>& shape) {
  const std::vector<std::string> known = classes.empty() ? class_folders(folder) : classes;
  std::vector<std::string> files;
  std::vector<int32_t> labels;
  for (const std::string& name : subfolders_of(folder)) {
    add_images(folder / name, files);
    const auto found = std::ranges::find(known, as_utf8(name));
    if (found == known.end() && files.size() > labels.size())
      reject("{}: the class {} is not in the training data; {}", folder.string(), in_quotes(name),
             suggest(name, known));
    labels.resize(files.size(), static_cast<int32_t>(found - known.begin()));
  }
  Samples samples = decode_all(files, folder, shape);
  add_labels(samples, Array::copy_of(labels.data(), Scalar::int32, {std::ssize(labels)}),
             Loss::softmax_cross_entropy, folder);
  samples.labels_where = folder / known[samples.largest_label];
  if (classes.empty()) samples.unmatched_classes = known;
  return samples;
}

Samples load_images(const Path& file_or_folder, const std::optional<Shape>& shape) {
  std::vector<std::string> files;
  add_images(file_or_folder, files);
  std::ranges::sort(files);
  return decode_all(files, file_or_folder, shape);
}

void require_folder_for_each_output(const std::string& source,
                                    const std::vector<std::string>& classes, int64_t outputs) {
  const std::string fact = source +
                           ": no names of the model's classes are known, so its folders "
                           "are numbered in byte order";
  if (std::ssize(classes) != outputs)
    reject("{}, but there are {} for {} outputs; keep one for each class, even if it is empty",
           fact, classes.size(), outputs);
  for (size_t i = 1; i < classes.size(); ++i) {
    const auto before = parse_number<int64_t>(classes[i - 1]),
               now = parse_number<int64_t>(classes[i]);
    if (before && now && *before > *now)
      reject(
          "{}, where {} comes before {}; name them so that they sort as the outputs do, as with "
          "leading zeros",
          fact, *before, *now);
  }
}

}  // namespace approxnn
