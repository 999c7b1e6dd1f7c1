/* Calls a user's kernel in C++11 or later. Part of hone_user.h. */
#ifndef HONE_USER_HPP
#define HONE_USER_HPP

#include <cstdio>
#include <exception>
#include <type_traits>

#define HONE_LINKAGE extern "C" __attribute__((visibility("default")))

/* Bytes, structures and vectors may stand for any elements, but one kind of number not for another.
 * Halves have no standard type, and signedness is the user's business. */
template <class Declared, class Taken, bool = std::is_arithmetic<Taken>::value>
struct hone_suits : std::true_type {};

template <class Declared, class Taken>
struct hone_suits<Declared, Taken, true>
    : std::integral_constant<bool, sizeof(Taken) == 1 ||
                                       (sizeof(Taken) == sizeof(Declared) &&
                                        (sizeof(Taken) == 2 ||
                                         std::is_floating_point<Taken>::value ==
                                             std::is_floating_point<Declared>::value))> {};

/* Converts as a void pointer does in C, for parameters such as `const float x[N][N]`. */
template <class Element> struct hone_array_of {
    void *elements;

    template <class Pointee,
              class = typename std::enable_if<hone_suits<
                  Element, typename std::remove_all_extents<Pointee>::type>::value>::type>
    operator Pointee *() const {
        return static_cast<Pointee *>(elements);
    }
};

template <class Element> static hone_array_of<Element> hone_loosen(Element *array) {
    return {array};
}

template <class Scalar> static Scalar hone_loosen(Scalar value) {
    return value;
}

/* The address of a function that is the only one of its name, or else of the overload or the
 * instance of a template that has the declared parameters. */
template <class... Parameters> struct hone_chooser {
    template <class Function> static constexpr Function *hone_only(Function *function) {
        return function;
    }
    static constexpr auto hone_declared(void (*function)(Parameters...)) -> decltype(function) {
        return function;
    }
    template <class Result>
    static constexpr auto hone_declared(Result (*function)(Parameters...)) -> decltype(function) {
        return function;
    }
};

/* An exception fails a model's run. Any other caller is C with no way to learn of it, so the
 * process ends, and the runtime prints the cause. */
static inline void hone_user_invoke(void (*adapter)(void *const *),
                                    const hone_call *call) noexcept {
#ifdef __cpp_exceptions
    static thread_local char cause[256];
    if (call->fault) {
        try {
            adapter(call->tensors);
        } catch (const std::exception &thrown) {
            std::snprintf(cause, sizeof cause, "the kernel threw an exception: %s", thrown.what());
            *call->fault = cause;
        } catch (...) {
            *call->fault = "the kernel threw an exception";
        }
        return;
    }
#endif
    adapter(call->tensors);
}

#endif
