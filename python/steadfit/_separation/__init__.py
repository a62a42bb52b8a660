"""Which coefficients have no finite maximum-likelihood estimate, and which way they go."""

from .models import cox_separation, glm_separation

__all__ = ["cox_separation", "glm_separation"]
