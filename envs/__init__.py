"""The two tasks: schedules, and Gymnasium environments that play them."""
