#pragma once

#include <smlease/common/threading/doorbell.hpp>
#include <smlease/contexts/lease.hpp>
#include <smlease/partition/ledger.hpp>
#include <smlease/partition/sm_lease.hpp>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <limits>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace smlease::detail {

/// Counts the changes that one arbiter has made.
using Version = std::uint64_t;

/// What a context may use of a device just now.
struct Grant {
  Version version = 0;
  Units own{};
  Units loan{};
  Units reach{};  ///< All that it could get without a resize: what it keeps, and what lenders do.
  bool keeps_any = false;
  std::chrono::nanoseconds tolerance{};  ///< Of the strictest lender.
  Clock::time_point since{};
};

/// Library work on a station's own SMs that does not pass through its worker.
struct Visit {
  Version id = 0;  ///< It started after every change up to this one.
  SmSet sms{};
  bool reclaims = false;
};

/// Where one context's worker for one device meets the arbiter. The worker sets an atomic here and then looks at
/// `version`; the arbiter does it the other way round, so one of them always sees the other.
struct Station {
  static constexpr Version kNoLibraryWork = std::numeric_limits<Version>::max();

  HolderId holder{};
  std::string context{};
  int device = 0;
  Units scope{};             ///< The pool's units that are this device.
  SmLease* lease = nullptr;  ///< Null for a device without SMs.
  Doorbell* bell = nullptr;

  std::atomic<bool> active = false;    ///< The worker has work, running or waiting.
  std::atomic<bool> launched = false;  ///< Some of that may be on the device.
  /// The oldest grant under which work that cannot be called back may still be running.
  std::atomic<Version> library_version = kNoLibraryWork;
  std::atomic<bool> has_guests = false;  ///< Tasks of the contexts around its own may be on the device.

  std::atomic<Version> version = 0;      ///< Of the grant.
  std::atomic<bool> departing = false;   ///< The worker should call `Arbiter::poll`.
  std::atomic<bool> unenforced = false;  ///< The device has refused the grant: see `Arbiter::insist`.
};

/// Enforces one pool's ledger on its devices: a GPU's SMs, or the OpenCL devices. Thread-safe.
///
/// Units that a resize moves reach their new holder only after the old one has left them. A loan that is called back
/// overlaps instead: the lender's kernels are launched at once, and start as the borrower's blocks leave.
class Arbiter {
 public:
  explicit Arbiter(Ledger ledger) : ledger_(std::move(ledger)) {}

  /// The station must stay in place until it is detached, which needs its device work to have ended.
  void attach(Station& station);
  void detach(Station& station);

  /// Enforces another ledger. Returns a version for `settled`.
  Version adopt(const Ledger& ledger, std::chrono::nanoseconds tolerance);

  /// Lends or calls back as needed.
  void set_busy(Station& station, bool busy);

  /// Lets marked kernels go on using `sms`, whatever the grant, for a task that cannot give them up before it ends.
  void hold(Station& station, const SmSet& sms);

  /// Keeps the station's own library SMs until `leave`, and with `reclaims` calls back its loans. Gives nothing while
  /// there are none only because their last holder has not left them yet.
  [[nodiscard]] std::optional<Visit> enter(Station& station, bool reclaims);
  void leave(Station& station, const Visit& visit);

  /// Before any work, and while there is some: tries again if the device has refused to follow the station's grant.
  /// Throws `DeviceError` if it still does.
  void insist(Station& station) {
    if (station.unenforced) enforce_again(station);
  }

  /// Notes which units have been left, and hands them on. Never waits.
  void poll();

  /// Whether everything up to that `adopt` has taken effect.
  [[nodiscard]] bool settled(Version version);

  [[nodiscard]] Grant grant(const Station& station) const;

  /// The most recent ones.
  [[nodiscard]] std::vector<Reclaim> reclaims(const Station& station) const;
  [[nodiscard]] std::vector<LeaseEvent> history() const;

 private:
  /// Units that a station has been told to leave.
  struct Departure {
    Units units;
    Version version = 0;
    Epoch epoch = 0;
    Clock::time_point began;
    bool is_reclaim = false;
    Version blocks_since = 0;  // Nobody else gets the units meanwhile, as of this version; 0 if others may.
  };

  struct Account {
    Station* station = nullptr;
    Grant grant{};
    Units held{};
    Units for_guests{};  // Its last own units, which it gives up only when its guests have finished.
    Units enforced{};
    Epoch epoch = 0;
    bool working = false;
    bool busy = false;  // It is working, or a visit reclaims.
    std::vector<Visit> visits{};
    std::vector<Departure> departures{};
    std::deque<Reclaim> reclaims{};
  };

  enum class Cause : std::uint8_t { resize, loan };

  [[nodiscard]] Account& account_of(const Station& station);
  [[nodiscard]] const Account& account_of(const Station& station) const;
  void update_busy(Account& account);
  void rebalance(Cause cause);
  void issue(Account& account, Grant next, Cause cause);
  static void enforce(Account& account);
  static void resize_lease(Account& account);
  void enforce_again(Station& station);
  static void enforce_on_departures(Account& account);
  [[nodiscard]] static bool has_left(const Account& account, const Departure& departure);
  void note_departures();

  mutable std::mutex mutex_;
  Ledger ledger_;
  std::chrono::nanoseconds tolerance_{};
  Version version_ = 0;
  std::vector<Account> accounts_;
  std::deque<LeaseEvent> history_;
};

}  // namespace smlease::detail
