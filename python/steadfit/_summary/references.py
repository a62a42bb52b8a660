"""The works that a fit's description cites, by the key that it uses for each."""

REFERENCES = {
    "Andrews 1991": "Andrews DWK (1991). Heteroskedasticity and autocorrelation consistent "
    "covariance matrix estimation. Econometrica 59:817–858.",
    "Arellano 1987": "Arellano M (1987). Computing robust standard errors for within-groups "
    "estimators. Oxford Bulletin of Economics and Statistics 49:431–434.",
    "Baetschmann et al. 2015": "Baetschmann G, Staub KE, Winkelmann R (2015). Consistent "
    "estimation of the fixed effects ordered logit model. Journal of the Royal Statistical "
    "Society, Series A 178:685–703.",
    "Bartlett 1937": "Bartlett MS (1937). Properties of sufficiency and statistical tests. "
    "Proceedings of the Royal Society of London, Series A 160:268–282.",
    "Barnard and Rubin 1999": "Barnard J, Rubin DB (1999). Small-sample degrees of freedom with "
    "multiple imputation. Biometrika 86:948–955.",
    "Bell and McCaffrey 2002": "Bell RM, McCaffrey DF (2002). Bias reduction in standard errors "
    "for linear regression with multi-stage samples. Survey Methodology 28:169–181.",
    "Bester et al. 2011": "Bester CA, Conley TG, Hansen CB (2011). Inference with dependent data "
    "using cluster covariance estimators. Journal of Econometrics 165:137–151.",
    "Breslow 1974": "Breslow N (1974). Covariance analysis of censored survival data. "
    "Biometrics 30:89–99.",
    "Bull et al. 2002": "Bull SB, Mak C, Greenwood CMT (2002). A modified score function estimator "
    "for multinomial logistic regression in small samples. Computational Statistics & Data "
    "Analysis 39:57–74.",
    "Cameron et al. 2011": "Cameron AC, Gelbach JB, Miller DL (2011). Robust inference with "
    "multiway clustering. Journal of Business & Economic Statistics 29:238–249.",
    "Chamberlain 1980": "Chamberlain G (1980). Analysis of covariance with qualitative data. "
    "Review of Economic Studies 47:225–238.",
    "Cox 1972": "Cox DR (1972). Regression models and life-tables. Journal of the Royal "
    "Statistical Society, Series B 34:187–220.",
    "Cox and Reid 1987": "Cox DR, Reid N (1987). Parameter orthogonality and approximate "
    "conditional inference. Journal of the Royal Statistical Society, Series B 49:1–39.",
    "Cribari-Neto 2004": "Cribari-Neto F (2004). Asymptotic inference under heteroskedasticity of "
    "unknown form. Computational Statistics & Data Analysis 45:215–233.",
    "Cribari-Neto and da Silva 2011": "Cribari-Neto F, da Silva WB (2011). A new "
    "heteroskedasticity-consistent covariance matrix estimator for the linear regression model. "
    "Advances in Statistical Analysis 95:129–146.",
    "Cribari-Neto et al. 2007": "Cribari-Neto F, Souza TC, Vasconcellos KLP (2007). Inference "
    "under heteroskedasticity and leveraged data. Communications in Statistics: Theory and "
    "Methods 36:1877–1888.",
    "Driscoll and Kraay 1998": "Driscoll JC, Kraay AC (1998). Consistent covariance matrix "
    "estimation with spatially dependent panel data. Review of Economics and Statistics "
    "80:549–560.",
    "Efron 1977": "Efron B (1977). The efficiency of Cox's likelihood function for censored data. "
    "Journal of the American Statistical Association 72:557–565.",
    "Fine and Gray 1999": "Fine JP, Gray RJ (1999). A proportional hazards model for the "
    "subdistribution of a competing risk. Journal of the American Statistical Association "
    "94:496–509.",
    "Firth 1993": "Firth D (1993). Bias reduction of maximum likelihood estimates. "
    "Biometrika 80:27–38.",
    "Greenland and Mansournia 2015": "Greenland S, Mansournia MA (2015). Penalization, bias "
    "reduction, and default priors in logistic and related categorical and survival regressions. "
    "Statistics in Medicine 34:3133–3143.",
    "Heinze and Schemper 2001": "Heinze G, Schemper M (2001). A solution to the problem of "
    "monotone likelihood in Cox regression. Biometrics 57:114–119.",
    "Heinze and Schemper 2002": "Heinze G, Schemper M (2002). A solution to the problem of "
    "separation in logistic regression. Statistics in Medicine 21:2409–2419.",
    "Heinze et al. 2013": "Heinze G, Ploner M, Beyea J (2013). Confidence intervals after multiple "
    "imputation: combining profile likelihood information from logistic regressions. Statistics in "
    "Medicine 32:5062–5076.",
    "Jeffreys 1946": "Jeffreys H (1946). An invariant form for the prior probability in estimation "
    "problems. Proceedings of the Royal Society of London, Series A 186:453–461.",
    "Kohl et al. 2015": "Kohl M, Plischke M, Leffondré K, Heinze G (2015). PSHREG: a SAS macro for "
    "proportional and nonproportional subdistribution hazards regression. Computer Methods and "
    "Programs in Biomedicine 118:218–233.",
    "Kosmidis and Firth 2021": "Kosmidis I, Firth D (2021). Jeffreys-prior penalty, finiteness "
    "and shrinkage in binomial-response generalized linear models. Biometrika 108:71–82.",
    "Künsch 1989": "Künsch HR (1989). The jackknife and the bootstrap for general stationary "
    "observations. Annals of Statistics 17:1217–1241.",
    "Li et al. 1991": "Li K-H, Meng X-L, Raghunathan TE, Rubin DB (1991). Significance levels from "
    "repeated p-values with multiply-imputed data. Statistica Sinica 1:65–92.",
    "Liang and Zeger 1986": "Liang K-Y, Zeger SL (1986). Longitudinal data analysis using "
    "generalized linear models. Biometrika 73:13–22.",
    "Lin and Wei 1989": "Lin DY, Wei LJ (1989). The robust inference for the Cox proportional "
    "hazards model. Journal of the American Statistical Association 84:1074–1078.",
    "Lumley and Scott 2014": "Lumley T, Scott A (2014). Tests for regression models fitted to "
    "survey data. Australian & New Zealand Journal of Statistics 56:1–14.",
    "MacKinnon and White 1985": "MacKinnon JG, White H (1985). Some heteroskedasticity-consistent "
    "covariance matrix estimators with improved finite sample properties. Journal of "
    "Econometrics 29:305–325.",
    "MacKinnon et al. 2024": "MacKinnon JG, Nielsen MØ, Webb MD (2024). Jackknife inference with "
    "two-way clustering. arXiv:2406.08880.",
    "McCullagh 1980": "McCullagh P (1980). Regression models for ordinal data. Journal of the "
    "Royal Statistical Society, Series B 42:109–142.",
    "Newey and West 1987": "Newey WK, West KD (1987). A simple, positive semi-definite, "
    "heteroskedasticity and autocorrelation consistent covariance matrix. Econometrica "
    "55:703–708.",
    "Newey and West 1994": "Newey WK, West KD (1994). Automatic lag selection in covariance "
    "matrix estimation. Review of Economic Studies 61:631–653.",
    "Pan and Wall 2002": "Pan W, Wall MM (2002). Small-sample adjustments in using the sandwich "
    "variance estimator in generalized estimating equations. Statistics in Medicine 21:1429–1441.",
    "Rao and Scott 1984": "Rao JNK, Scott AJ (1984). On chi-squared tests for multiway contingency "
    "tables with cell proportions estimated from survey data. Annals of Statistics 12:46–60.",
    "Severini 1998": "Severini TA (1998). An approximation to the modified profile likelihood "
    "function. Biometrika 85:403–411.",
    "White 1980": "White H (1980). A heteroskedasticity-consistent covariance matrix estimator "
    "and a direct test for heteroskedasticity. Econometrica 48:817–838.",
}
