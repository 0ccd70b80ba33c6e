#include "io/file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "core/message.hpp"
#include "io/input_file.hpp"

namespace approxnn {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kUnfinishedPrefix = ".approxnn-unfinished-";

// Reports an errno, as bad input unless the disk is to blame.
[[noreturn]] void fail_to(const char* be, const Path& path, int cause) {
  const std::string message =
      fmt::format("{}: cannot be {}: {}", path.string(), be, std::strerror(cause));
  if (cause == ENOSPC || cause == EDQUOT || cause == EIO || cause == EFBIG || cause == EPIPE)
    throw Error(message);
  throw InputError(message);
}

[[noreturn]] void fail_to_write(const Path& path) { fail_to("written", path, errno); }

void write_parts(int descriptor, const Path& path, const std::vector<std::string_view>& parts) {
  for (std::string_view part : parts)
    while (!part.empty()) {
      const ssize_t written = write(descriptor, part.data(), part.size());
      if (written < 0 && errno != EINTR) fail_to_write(path);
      part.remove_prefix(std::max<ssize_t>(written, 0));
    }
}

// False if another holds it. Some cluster file systems have no locks; the work goes on without one.
bool take_lock(int descriptor) {
  return flock(descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

// What must be written to and never replaced. The names of open descriptors count even when the
// shell has pointed them at a regular file.
bool is_stream(const Path& path) {
  std::error_code ignored;
  const Path folder = path.parent_path();
  return fs::is_other(path, ignored) || path == "/dev/stdout" || path == "/dev/stderr" ||
         folder == "/dev/fd" || folder == "/proc/self/fd";
}

// The file that `path` names, at the end of any symbolic links, so that they survive the rename.
Path file_to_replace(const Path& path) {
  if (path.empty()) reject("the name of the file to write is empty");
  std::error_code error;
  Path file = fs::weakly_canonical(fs::absolute(path), error);
  if (error) reject("{}: cannot be written: {}", path.string(), error.message());
  if (fs::is_directory(file, error) || !file.has_filename())
    reject("{}: is a folder; name a file", path.string());
  if (!fs::is_directory(file.parent_path(), error))
    reject("{}: there is no folder {}; create it first", path.string(),
           path.parent_path().string());
  return file;
}

// A new file beside `path`, which is deleted unless it takes that file's place.
class Replacement {
 public:
  explicit Replacement(const Path& path)
      : path_(path), target_(file_to_replace(path)), file_(create()) {}
  ~Replacement() {
    if (!temporary_.empty()) unlink(temporary_.c_str());
  }
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;

  void commit(const std::vector<std::string_view>& parts) {
    write_parts(file_.number(), path_, parts);
    if (fsync(file_.number()) != 0 || rename(temporary_.c_str(), target_.c_str()) != 0)
      fail_to_write(path_);
    temporary_.clear();
    // Makes the rename last. Some file systems cannot sync a folder, and say EINVAL.
    const Descriptor folder(open(target_.parent_path().c_str(), O_RDONLY | O_CLOEXEC));
    if (folder.number() >= 0 && fsync(folder.number()) != 0 && errno != EINVAL)
      fail_to_write(path_);
  }

 private:
  // Not mkstemp, whose files only their owner can read.
  int create() {
    for (int attempt = 0;; ++attempt) {
      temporary_ =
          target_.parent_path() / fmt::format("{}{}-{}", kUnfinishedPrefix, getpid(), attempt);
      const int number = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
      if (number < 0 && errno == EEXIST) continue;
      if (number < 0) fail_to_write(path_);
      take_lock(number);  // tells remove_unfinished_writes that its writer lives
      return number;
    }
  }

  Path path_;  // as the user wrote it
  Path target_;
  Path temporary_;
  Descriptor file_;
};

int open_to_lock(const Path& folder, const std::string& file) {
  create_folder(folder);
  const int number = open((folder / file).c_str(),
                          (file.empty() ? O_RDONLY : O_WRONLY | O_CREAT) | O_CLOEXEC, 0666);
  if (number < 0) fail_to_write(folder);
  return number;
}

}  // namespace

std::string read_file(const Path& path, int64_t limit) {
  InputFile file(path);
  std::string content;
  if (fs::is_regular_file(path)) {
    file.require_at_most(limit);
    content.reserve(file.remaining());
  } else {
    // A pipe or a device may never end, and should be refused before memory runs out.
    limit = std::min(limit, kMaxPipeBytes);
  }
  std::string block(size_t{1} << 16, '\0');
  while (const int64_t count = file.read_some(block.data(), std::ssize(block))) {
    if (std::ssize(content) + count > limit)
      reject("{}: goes on past the limit of {} bytes", file.name(), with_commas(limit));
    content.append(block, 0, count);
  }
  return content;
}

void write_atomically(const Path& path, const std::vector<std::string_view>& parts) {
  if (!is_stream(path)) return Replacement(path).commit(parts);
  // Opened afresh, a redirected standard output would not share its position with what we print.
  const Descriptor stream(path == "/dev/stdout"
                              ? dup(STDOUT_FILENO)
                              : open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  if (stream.number() < 0) fail_to_write(path);
  write_parts(stream.number(), path, parts);
}

void require_writable(const Path& path) {
  if (!is_stream(path)) {
    const Replacement trial(path);
  } else if (path != "/dev/stdout" && access(path.c_str(), W_OK) != 0) {
    fail_to_write(path);
  }
}

void remove_unfinished_writes(const Path& folder) {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored))
    if (entry.path().filename().string().starts_with(kUnfinishedPrefix) &&
        take_lock(Descriptor(open(entry.path().c_str(), O_WRONLY | O_CLOEXEC)).number()))
      fs::remove(entry.path(), ignored);
}

void create_folder(const Path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) fail_to("made a folder", path, error.value());
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

FolderLock::FolderLock(const Path& folder, const std::string& file)
    : held_(open_to_lock(folder, file)) {
  if (!take_lock(held_.number()))
    reject("{}: another run is writing here; wait for it, or choose another --out",
           folder.string());
}

std::string extension_of(const Path& path) { return lower_case(path.extension().string()); }

}  // namespace approxnn
