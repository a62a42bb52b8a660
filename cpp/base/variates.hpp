// Draws from the laws that simulations need. The standard library's differ between platforms.
#pragma once

#include "base/random.hpp"
#include "base/types.hpp"

namespace steadfit {

// Standard normal values of single precision, many times faster than RandomStream::normal().
void fill_normal(RandomStream& random, Vector& values);

// With scale 1.
double gamma_variate(RandomStream& random, double shape);

// The count with this mean and variance = mean · (1 + excess): binomial if the excess is negative
// (it is minus the chance of success, at most ½), Poisson if 0, and else negative binomial.
class CountLaw {
 public:
  CountLaw(double mean, double excess);
  // A large mean gets the gamma law with the same three moments, whose values are not whole.
  double operator()(RandomStream& random) const;

 private:
  double mean_, excess_, chance_of_zero_;
};

}  // namespace steadfit
